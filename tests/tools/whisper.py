"""Convert OpenAI's smallest Whisper model for faster-whisper: `whisper.py FOLDER`.

CTranslate2's own converter needs PyTorch, which is far larger than the model.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from ctranslate2.specs import WhisperSpec
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

MODEL, REVISION = "openai/whisper-tiny", "169d4a4341b33bc18d8881c4b69c2e104e1cc0af"
FILES = ["config.json", "generation_config.json", "model.safetensors", "tokenizer.json"]


class Weights:
    def __init__(self, file):
        self._all = {name.removeprefix("model."): value for name, value in load_file(file).items()}

    def of(self, name):
        return self._all[f"{name}.weight"]

    def linear(self, spec, *names):
        """Several are joined into one. A key's projection has no bias."""
        spec.weight = np.concatenate([self.of(name) for name in names])
        spec.bias = np.concatenate(
            [self._all.get(f"{name}.bias", np.zeros(len(self.of(name)), "f4")) for name in names]
        )

    def norm(self, spec, name):
        spec.gamma, spec.beta = self.of(name), self._all[f"{name}.bias"]

    def attention(self, spec, name, *groups):
        for linear, group in zip(spec.linear, (*groups, ["out"]), strict=True):
            self.linear(linear, *(f"{name}.{part}_proj" for part in group))
        self.norm(spec.layer_norm, f"{name}_layer_norm")

    def stack(self, spec, name):
        spec.position_encodings.encodings = self.of(f"{name}.embed_positions")
        self.norm(spec.layer_norm, f"{name}.layer_norm")
        for number, layer in enumerate(spec.layer):
            prefix = f"{name}.layers.{number}"
            self.attention(layer.self_attention, f"{prefix}.self_attn", "qkv")
            if name == "decoder":
                self.attention(layer.attention, f"{prefix}.encoder_attn", "q", "kv")
            self.linear(layer.ffn.linear_0, f"{prefix}.fc1")
            self.linear(layer.ffn.linear_1, f"{prefix}.fc2")
            self.norm(layer.ffn.layer_norm, f"{prefix}.final_layer_norm")


def convert(source, target):
    config, generation = (json.loads((source / name).read_text()) for name in FILES[:2])
    sizes = ("encoder_layers", "encoder_attention_heads", "decoder_layers")
    spec = WhisperSpec(*(config[size] for size in (*sizes, "decoder_attention_heads")))
    weights = Weights(source / "model.safetensors")
    weights.linear(spec.encoder.conv1, "encoder.conv1")
    weights.linear(spec.encoder.conv2, "encoder.conv2")
    weights.stack(spec.encoder, "encoder")
    weights.stack(spec.decoder, "decoder")
    embeddings = weights.of("decoder.embed_tokens")
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = embeddings

    ids = Tokenizer.from_file(str(source / "tokenizer.json")).get_vocab()
    stamps = (f"<|{step * 0.02:.2f}|>" for step in range(config["vocab_size"] - len(ids)))
    spec.register_vocabulary([*sorted(ids, key=ids.get), *stamps])
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.alignment_heads = generation["alignment_heads"]
    spec.config.lang_ids = sorted(generation["lang_to_id"].values())
    spec.validate()
    spec.optimize(quantization="int8")
    target.mkdir(parents=True, exist_ok=True)
    spec.save(str(target))
    shutil.copy(source / "tokenizer.json", target)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        source = snapshot_download(MODEL, revision=REVISION, allow_patterns=FILES, cache_dir=cache)
        convert(Path(source), Path(sys.argv[1]))
