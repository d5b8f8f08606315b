"""A CI job's log as people see it on the forge's page."""

import re

_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# GitLab's runner puts a stream's number after the time.
_TIME = re.compile(r"^\d{4}-\d\d-\d\dT[\d:.]+Z (?:[0-9a-f]{2}[OE][ +])?", re.MULTILINE)


def plain(log: str) -> str:
    """Without times and colours, and with only the last state of a line that was overwritten."""
    lines = _TIME.sub("", _TERMINAL_CODE.sub("", log)).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines).strip()
