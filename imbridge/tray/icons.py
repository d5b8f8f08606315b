"""A disc for each state. Their marks differ as well as their colours."""

import math
from functools import cache
from itertools import product

from imbridge.tray.view import State

Stroke = tuple[float, float, float, float]  # from x and y, to x and y; the disc's radius is 1
Pixmap = tuple[int, int, bytes]  # width, height, and ARGB pixels

_SIZES = (22, 48)
_HALF_STROKE = 0.13
_ICONS: dict[State, tuple[str, list[Stroke]]] = {
    "off": ("767676", [(-0.45, 0, 0.45, 0)]),
    "disconnected": ("cf222e", [(-0.35, -0.35, 0.35, 0.35), (-0.35, 0.35, 0.35, -0.35)]),
    "connected": ("1a7f37", [(-0.42, 0.04, -0.12, 0.34), (-0.12, 0.34, 0.42, -0.3)]),
    "working": ("0969da", [(x, 0, x, 0) for x in (-0.45, 0, 0.45)]),
    "waiting": ("d97706", [(0, -0.48, 0, 0.08), (0, 0.48, 0, 0.48)]),
    "paused": ("8250df", [(x, -0.36, x, 0.36) for x in (-0.25, 0.25)]),
}


@cache
def pixmaps(state: State) -> list[Pixmap]:
    colour, strokes = _ICONS[state]
    return [(size, size, _draw(size, bytes.fromhex(colour), strokes)) for size in _SIZES]


def _draw(size: int, colour: bytes, strokes: list[Stroke]) -> bytes:
    radius, middle, pixels = size / 2 - 1, (size - 1) / 2, bytearray()

    def covered(depth: float) -> float:
        """How much of a pixel is in a shape, if its centre is that deep inside."""
        return min(1, max(0, depth * radius + 0.5))

    for row, column in product(range(size), repeat=2):
        x, y = (column - middle) / radius, (row - middle) / radius
        white = covered(_HALF_STROKE - min(_distance(x, y, stroke) for stroke in strokes))
        pixels.append(round(255 * covered(1 - math.hypot(x, y))))
        pixels.extend(round(part + (255 - part) * white) for part in colour)
    return bytes(pixels)


def _distance(x: float, y: float, stroke: Stroke) -> float:
    left, top, right, bottom = stroke
    across, down = right - left, bottom - top
    along = ((x - left) * across + (y - top) * down) / (across**2 + down**2 or 1)
    along = min(1, max(0, along))
    return math.hypot(x - left - along * across, y - top - along * down)
