"""Check that voice notes can be transcribed."""

import asyncio
import io
import wave
from collections.abc import Iterator
from pathlib import Path

from imbridge.common.paths import Home
from imbridge.config.voice import VoiceSettings
from imbridge.doctor.report import warning
from imbridge.ports.chat import Finding
from imbridge.ports.phrase import Problem
from imbridge.runner.sandbox.probe import working_bubblewrap
from imbridge.voice import model
from imbridge.voice.transcriber import NoSpeech, transcribe

_CONVERT = (
    "ct2-transformers-converter --model openai/whisper-small --copy_files tokenizer.json "
    "--output_dir FOLDER"
)


def check_voice(settings: VoiceSettings, home: Home) -> Iterator[Finding]:
    installed = model.is_installed()
    if not installed:
        yield Finding(False, "faster-whisper is not installed", model.INSTALL)
    folder = model.folder_of(settings, home)
    if not (missing := model.missing_files(folder)):
        yield from _try_model(settings, folder) if installed else ()
    elif isinstance(settings.model, Path):
        fix = f'Set model = "small" and run `imbridge voice fetch`, or convert one: {_CONVERT}'
        yield Finding(False, f"{folder} has no {', '.join(missing)}", fix)
    else:
        yield Finding(False, f"the model {settings.model} is missing", "imbridge voice fetch")
    if not working_bubblewrap():
        yield warning(
            "senders' audio is decoded outside a sandbox",
            "On Linux: sudo apt install bubblewrap, and allow unprivileged user namespaces.",
        )


def _try_model(settings: VoiceSettings, folder: Path) -> Iterator[Finding]:
    """A moment of silence takes the whole way, up to a loaded model."""
    try:
        asyncio.run(transcribe(_silence(), folder, settings))
    except NoSpeech:
        pass
    except Problem as problem:
        again = "" if isinstance(settings.model, Path) else ", and run `imbridge voice fetch`"
        yield Finding(False, str(problem), f"Check `language`. Or remove {folder}{again}.")
        return
    longest = f"{settings.longest_seconds:g}"
    yield Finding(True, f"the model {settings.model} loads; a note can be {longest} s long")


def _silence() -> bytes:
    with wave.open(file := io.BytesIO(), "wb") as clip:
        clip.setparams((1, 2, 16_000, 0, "NONE", ""))
        clip.writeframes(bytes(3200))
    return file.getvalue()
