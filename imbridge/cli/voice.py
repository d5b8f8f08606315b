"""`imbridge voice`."""

import asyncio
from pathlib import Path

import click

from imbridge.cli.options import config_option
from imbridge.common.errors import failure, misconfigured
from imbridge.common.paths import Home
from imbridge.config.load import load_config
from imbridge.config.model import Config
from imbridge.config.voice import VoiceSettings
from imbridge.voice import model
from imbridge.voice.transcriber import transcribe


@click.group("voice")
def command() -> None:
    """Fetch or try the model that transcribes voice notes."""


@command.command("fetch")
@config_option
def fetch(home: Home) -> None:
    """Download the model that [voice] names, from Hugging Face.

    A running bridge uses it from the next voice note on.
    """
    settings = _settings(load_config(home))
    if isinstance(settings.model, Path):
        raise failure(f"There is nothing to fetch: the model is the folder {settings.model}.")
    model.require_extra()
    if model.missing_files(folder := model.folder_of(settings, home)):
        click.echo(f"Fetching {settings.model}. This can take some minutes.")
        home.create()
        model.fetch(settings.model, folder)
    click.echo(f"The model {settings.model} is in {folder}.")


@command.command("try")
@config_option
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def try_file(home: Home, file: Path) -> None:
    """Print what the bridge would hear in an audio FILE."""
    config = load_config(home)
    settings, megabytes = _settings(config), config.limits.attachment_megabytes
    if file.stat().st_size > megabytes * 10**6:
        raise failure(f"{file} is larger than the limit of {megabytes:g} MB.")
    folder = model.require_model(settings, home)
    click.echo(asyncio.run(transcribe(file.read_bytes(), folder, settings)))


def _settings(config: Config) -> VoiceSettings:
    if not config.voice:
        raise misconfigured("Voice is off. Add a [voice] table to the configuration.")
    return config.voice
