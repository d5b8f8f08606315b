"""Settings that more than one platform has."""

import os
import re
from typing import Annotated

from pydantic import AfterValidator, NonNegativeFloat

from imbridge.ports.settings import Language

Ids = tuple[str, ...] | str | None

_LEAST_PROGRESS_SECONDS = 30


def owners_language() -> Language:
    locale = os.getenv("LC_ALL") or os.getenv("LC_MESSAGES") or os.getenv("LANG") or ""
    return "zh" if locale.lower().startswith("zh") else "en"


def checked_ids(value: Ids, shape: str, mistake: str) -> Ids:
    """`mistake` follows the first id that does not match the pattern `shape`."""
    for each in (value,) if isinstance(value, str) else value or ():
        if not re.fullmatch(shape, each):
            raise ValueError(f'"{each}" {mistake}')
    return value


def _sparse(seconds: float) -> float:
    if 0 < seconds < _LEAST_PROGRESS_SECONDS:
        raise ValueError(
            f"use {_LEAST_PROGRESS_SECONDS} or more, or 0 for no progress: "
            "each update spends the organization's monthly API quota"
        )
    return seconds


MeteredProgressSeconds = Annotated[NonNegativeFloat, AfterValidator(_sparse)]
