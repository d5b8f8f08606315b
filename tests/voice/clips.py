"""Voice notes as phones make them, spoken by espeak-ng, and the model that hears them."""

import functools
import io
import subprocess
import wave

from tests.tools import TOOLS, missing, need_programs

OGG, MP4 = ("ogg", "libopus"), ("mp4", "aac")
REQUEST = "Please tell me the weather in London today."


def model():
    if not (TOOLS / "whisper/.done").exists():
        missing("the speech model is not installed: run `make test`")
    return TOOLS / "whisper"


@functools.cache
def spoken(text=REQUEST, kind=OGG):
    need_programs("espeak-ng")
    voice = ["espeak-ng", "--stdout", "-v", "en-us", "-s", "140", text]
    return encoded(subprocess.check_output(voice), kind)


def silence(seconds):
    with wave.open(file := io.BytesIO(), "wb") as clip:
        clip.setparams((1, 2, 8000, 0, "NONE", ""))
        clip.writeframes(bytes(16_000 * seconds))
    return encoded(file.getvalue(), OGG)


def encoded(wav, kind):
    import av  # not while tests are collected

    container, codec = kind
    with av.open(io.BytesIO(wav)) as source, av.open(file := io.BytesIO(), "w", container) as sink:
        stream = sink.add_stream(codec, rate=48_000, layout="mono")
        for frame in (*source.decode(audio=0), None):
            sink.mux(stream.encode(frame))
    return file.getvalue()
