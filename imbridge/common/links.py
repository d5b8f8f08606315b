"""Follow the links in a path."""

import os

_MOST_LINKS = 40


def follow(path: str) -> tuple[str, dict[str, str]]:
    """The real path, and each link on the way to it with its target."""
    real, links, followed = "", {}, 0
    parts = path.split("/")[::-1]
    while parts and followed <= _MOST_LINKS:
        part = parts.pop()
        if part == "..":
            real = real.rpartition("/")[0]
        elif part not in ("", "."):
            step = f"{real}/{part}"
            try:
                target = links[step] = os.readlink(step)  # noqa: PTH115
            except OSError:
                real = step
            else:
                followed += 1
                real = "" if target.startswith("/") else real
                parts += target.split("/")[::-1]
    return real or "/", links
