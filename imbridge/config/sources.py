"""Read the configuration file, `.env` and the environment into one unchecked table."""

import io
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path

from imbridge.common.errors import misconfigured
from imbridge.common.paths import Home

Table = dict[str, object]

_LARGEST_FILE = 2**20
_OVERRIDE = re.compile(r"IMBRIDGE_\w+__", re.IGNORECASE)


def read_text(file: Path) -> str:
    try:
        with file.open(encoding="utf-8-sig") as stream:
            text = stream.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise misconfigured(f"{file} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise misconfigured(f"{file} is not UTF-8 text. Save it again as UTF-8.") from None
    if len(text) > _LARGEST_FILE:
        raise misconfigured(f"{file} is larger than the limit of 1 MB.")
    return text


def read_table(file: Path) -> Table:
    text = read_text(file)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise misconfigured(f"{file} is nested too deeply.") from None
    except ValueError as error:
        hint = _syntax_hint(text, str(error))
        raise misconfigured(f"{file} is not valid TOML: {error}.{hint}") from None


def _syntax_hint(text: str, error: str) -> str:
    """Never quotes the line, which may hold a token."""
    number = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(number[1]) - 1] if number else text.rstrip().rpartition("\n")[2]
    if error.startswith(("Cannot overwrite", "Cannot declare")):
        return " That key or table appears twice."
    if line.lstrip().startswith("```"):
        return " Remove that line, which was copied from around an example."
    if re.search("[“”‘’，＝【】]", line):
        return " That line has curly quotes or full-width punctuation; type plain ones."
    if re.search("[\u00a0\u200b\u3000\ufeff]", line):
        return " That line has an invisible character or a special space; type it again."
    if "\\" in line:
        return " Put text that has backslashes in 'single quotes'."
    if "=" in line and '"' not in line:
        return ' Put text in "quotes".'
    return ""


def read_variables(home: Home, environ: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The environment on top of `.env`, which stays out of `os.environ` and so out of children."""
    if not home.env_file.is_file():
        return dict(environ)
    from dotenv.parser import parse_stream

    variables = {}
    for line in parse_stream(io.StringIO(read_text(home.env_file))):
        if line.error:
            raise misconfigured(f"{home.env_file}: line {line.original.line} is not NAME=value.")
        if line.key and line.value is not None:
            variables[line.key] = line.value
    return {**variables, **environ}


def overrides_in(variables: Mapping[str, str]) -> dict[str, str]:
    """The variables that set a key, such as IMBRIDGE_CHATS__SLACK__BOT_TOKEN."""
    return {name: value for name, value in variables.items() if value and _OVERRIDE.match(name)}


def anchored(path: str | Path, base: Path) -> Path:
    """A path as typed, made absolute."""
    return base / os.path.expanduser(str(path).strip())  # noqa: PTH111 - Path's raises on ~typo
