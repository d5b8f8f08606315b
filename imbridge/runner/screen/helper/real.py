"""One order for the owner's real screen, as JSON on standard input. It runs outside the sandbox."""

import base64
import io
import json
import os
import sys

import mss
from PIL import Image, ImageChops, ImageDraw

from . import Json
from .inputs import Inputs
from .serve import answer

_LARGEST = (1280, 800)  # a model would scale a larger one, and then name the wrong pixels
_RADIUS = 24  # of the mark, and of what must not have changed around it
_OTHER_SHADE = 24  # of 255
_MOST_CHANGED = 0.05  # a caret may blink
_RED = (255, 0, 0)


def look(programs: Json) -> Json:
    picture, scale = _capture()
    focus = _focus(Inputs(programs, os.environ)) if programs else None
    return {"picture": _png(picture), "size": picture.size, "scale": scale, "focus": focus}


def mark(seen: Json, step: Json) -> str:
    picture, x, y = _opened(seen), step["x"], step["y"]
    draw = ImageDraw.Draw(picture)
    if step["verb"] in ("type", "key"):
        left, top, right, bottom = (round(edge / seen["scale"]) for edge in seen["focus"]["box"])
        box = (max(left, 0), max(top, 0), min(right, picture.width), min(bottom, picture.height))
        draw.rectangle(box, outline="white", width=8)
        draw.rectangle(box, outline=_RED, width=6)
    else:
        draw.circle((x, y), _RADIUS + 2, outline="white", width=9)
        draw.circle((x, y), _RADIUS, outline=_RED, width=5)
        draw.circle((x, y), 3, fill=_RED, outline="white")
    return _png(picture)


def perform(programs: Json, seen: Json, step: Json) -> bool:
    """False if the screen is no longer as the card showed it."""
    inputs = Inputs(programs, os.environ)
    if step["verb"] in ("type", "key"):
        if _focus(inputs) != seen["focus"]:
            return False
    elif _has_changed(seen, step["x"], step["y"]):
        return False
    inputs.perform(step | {axis: round(step[axis] * seen["scale"]) for axis in "xy"})
    return True


def _has_changed(seen: Json, x: int, y: int) -> bool:
    now, scale = _capture()
    box = (x - _RADIUS, y - _RADIUS, x + _RADIUS, y + _RADIUS)
    red, green, blue = ImageChops.difference(_opened(seen).crop(box), now.crop(box)).split()
    shades = ImageChops.lighter(ImageChops.lighter(red, green), blue).histogram()
    return scale != seen["scale"] or sum(shades[_OTHER_SHADE:]) > _MOST_CHANGED * sum(shades)


def _focus(inputs: Inputs) -> Json | None:
    window = inputs.ask("getwindowfocus")
    found = inputs.window(window) if window else None
    return found if found and found["box"][2] > max(found["box"][0], 0) else None


def _capture() -> tuple[Image.Image, float]:
    """And how many of the screen's pixels one of the picture's stands for."""
    with mss.MSS() as camera:
        shot = camera.grab(camera.monitors[0])
    picture = Image.frombytes("RGB", shot.size, shot.bgra, "raw", "BGRX")
    picture.thumbnail(_LARGEST)
    return picture, shot.width / picture.width


def _opened(seen: Json) -> Image.Image:
    return Image.open(io.BytesIO(base64.b64decode(seen["picture"]))).convert("RGB")


def _png(picture: Image.Image) -> str:
    """In base64."""
    picture.save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


if __name__ == "__main__":
    name, arguments = json.load(sys.stdin)
    orders = {each.__name__: each for each in (look, mark, perform)}
    json.dump(answer(lambda: orders[name](**arguments)), sys.stdout)
