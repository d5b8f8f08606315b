"""A display that stands for the owner's screen, and ways to read pictures."""

import io
import os
import subprocess
from contextlib import ExitStack, contextmanager

from PIL import Image

from tests.tools import need_programs

RED, GREEN, BLUE, MAGENTA = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 0, 255)


def picture(content):
    return Image.open(io.BytesIO(content)).convert("RGB")


async def next_picture(team, name):
    posted = await team.hears(name)
    assert posted.is_picture
    return picture(posted.file)


class Desk:
    def __init__(self, running):
        self._running = running
        self.env = {"PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8"}

    def start(self, *argv, **options):
        process = self._running.enter_context(subprocess.Popen(argv, env=self.env, **options))
        self._running.callback(process.terminate)

    def xdotool(self, *words):
        return subprocess.check_output(["xdotool", *words], env=self.env, text=True, timeout=30)

    @property
    def pointer(self):
        return tuple(int(word[2:]) for word in self.xdotool("getmouselocation").split()[:2])


@contextmanager
def owners_desk():
    """Larger than its pictures, and open to any program that can reach its sockets."""
    need_programs("Xvfb", "xdotool", "xclip")
    with ExitStack() as running:
        desk, (reading, writing) = Desk(running), os.pipe()
        options = ("-screen", "0", "2560x1600x24", "-noreset", "-nolisten", "tcp")
        desk.start("Xvfb", "-displayfd", str(writing), *options, pass_fds=[writing])
        os.close(writing)
        with os.fdopen(reading) as told:
            desk.env["DISPLAY"] = f":{int(told.readline())}"
        yield desk
