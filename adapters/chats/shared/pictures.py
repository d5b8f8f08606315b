"""Tell a picture, which a chat can show in place, from any other file."""

from pathlib import PurePosixPath

from imbridge.ports.chat import File

_FIRST_BYTES = {
    "image/png": b"\x89PNG\r\n\x1a\n",
    "image/jpeg": b"\xff\xd8\xff",
    "image/gif": b"GIF8",
    "image/webp": b"RIFF",
}


def picture_type(file: File) -> str | None:
    """Its media type, if its name and its content agree."""
    suffix = PurePosixPath(file.name).suffix.lower().replace(".jpg", ".jpeg")
    named = f"image/{suffix[1:]}"
    return named if named in _FIRST_BYTES and file.content.startswith(_FIRST_BYTES[named]) else None
