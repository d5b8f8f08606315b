"""Transcribe the audio on standard input: `worker.py MODEL_FOLDER LANGUAGE LONGEST_SECONDS`.

Prints one line of JSON, with the `text`, or with a `fault` and its `detail`.
"""

import io
import json
import os
import sys

import av
import numpy as np
from numpy.typing import NDArray

RATE = 16_000  # samples a second, as Whisper takes them
MOST_THREADS = 4
# Left to itself FFmpeg also opens playlists, which name other files and addresses.
FORMATS = "ogg,mov,matroska,mp3,aac,amr,wav,flac"


class Fault(Exception):
    """Its arguments are a kind, and a detail."""


def decode(content: bytes, longest_seconds: float) -> NDArray[np.float32]:
    """Counts the samples, since a small file can claim any length and hold hours."""
    resampler = av.AudioResampler(format="flt", layout="mono", rate=RATE)
    pieces, samples = [], 0
    options = {"format_whitelist": FORMATS, "protocol_whitelist": "none"}
    try:
        with av.open(io.BytesIO(content), "r", options=options, metadata_errors="ignore") as file:
            for frame in file.decode(audio=0):
                frame.pts = None  # phones write time stamps with gaps
                for piece in resampler.resample(frame):
                    pieces.append(piece.to_ndarray()[0])
                    samples += piece.samples
                if samples > longest_seconds * RATE:
                    raise Fault("too long", "")
    except (av.FFmpegError, IndexError, ValueError) as error:
        raise Fault("damaged", str(error)) from None
    if not pieces:
        raise Fault("damaged", "it holds no sound")
    return np.concatenate(pieces, dtype=np.float32)


def transcribe(audio: NDArray[np.float32], folder: str, language: str | None) -> str:
    from faster_whisper import WhisperModel  # slow to import, and not needed for a refusal

    threads = min(MOST_THREADS, os.cpu_count() or 1)
    try:
        model = WhisperModel(folder, "cpu", compute_type="int8", cpu_threads=threads)
    except Exception as error:  # the tokenizer raises nothing narrower
        raise Fault("model", str(error)) from None
    if language and language not in model.supported_languages:
        raise Fault("model", f"it does not know the language {language}")
    # Without the filter Whisper invents words for silence. Given its earlier text, it can loop.
    segments, _ = model.transcribe(
        audio, language, vad_filter=True, condition_on_previous_text=False
    )
    return "".join(segment.text for segment in segments).strip()


def main(folder: str, language: str, longest_seconds: str) -> None:
    os.nice(10)  # the bridge and its agents come first
    try:
        audio = decode(sys.stdin.buffer.read(), float(longest_seconds))
        result = {"text": transcribe(audio, folder, language or None)}
    except Fault as fault:
        result = dict(zip(("fault", "detail"), fault.args, strict=True))
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
