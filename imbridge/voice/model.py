"""Where the speech model is, and how one is fetched by its name."""

import shutil
import tempfile
from importlib.util import find_spec
from pathlib import Path

from imbridge.common.errors import failure
from imbridge.common.extras import install_command
from imbridge.common.paths import Home
from imbridge.config.voice import VoiceSettings
from imbridge.ports.phrase import Problem, phrase

INSTALL = install_command("voice")

# Without its own tokenizer, faster-whisper would go to the network for one.
_NEEDED = ("model.bin", "config.json", "tokenizer.json")


def is_installed() -> bool:
    return find_spec("faster_whisper") is not None


def require_extra() -> None:
    if not is_installed():
        raise Problem(phrase("Speech needs an extra. The owner can run `{fix}`.", fix=INSTALL))


def folder_of(settings: VoiceSettings, home: Home) -> Path:
    """A named model is kept in the state folder, where no agent can change it."""
    model = settings.model
    return model if isinstance(model, Path) else home.state / "models" / model.replace("/", "--")


def missing_files(folder: Path) -> list[str]:
    return [name for name in _NEEDED if not (folder / name).is_file()]


def require_model(settings: VoiceSettings, home: Home) -> Path:
    """Its folder. The bridge itself never downloads one."""
    require_extra()
    if not missing_files(folder := folder_of(settings, home)):
        return folder
    if isinstance(settings.model, Path):
        raise Problem(
            phrase("The speech model's folder holds no model. The owner can run `imbridge doctor`.")
        )
    raise Problem(
        phrase(
            "The speech model `{name}` is missing. The owner can run `imbridge voice fetch`.",
            name=settings.model,
        )
    )


def fetch(name: str, folder: Path) -> None:
    """From Hugging Face. The folder appears only once it is whole."""
    from faster_whisper import download_model

    folder.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".fetching-") as cache:
        try:
            snapshot = Path(download_model(name, cache_dir=cache))
        except Exception as error:  # its HTTP client's errors have no common base
            raise failure(f"The model {name} could not be fetched. {error}") from None
        if missing := missing_files(snapshot):
            raise failure(
                f"{name} is not a model for faster-whisper: it has no {', '.join(missing)}."
            )
        whole = Path(cache, "whole")
        whole.mkdir()
        for link in snapshot.iterdir():
            link.resolve().rename(whole / link.name)
        shutil.rmtree(folder, ignore_errors=True)
        whole.rename(folder)
