import json
import subprocess
import sys

import pytest

SECRET = 'hunter"2\\secret'


def logged(code, *, as_json=False, level="INFO"):
    """What a process writes to standard error, since logging's set-up is global."""
    script = f"""
import logging, warnings
from imbridge.cli.logs import configure_logging
SECRET = {SECRET!r}
configure_logging(lambda t: t.replace(SECRET, "[masked]"), json={as_json}, level=logging.{level})
log = logging.getLogger("imbridge.test")
{code}"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == ""
    return done.stderr


@pytest.mark.parametrize("as_json", [False, True])
def test_a_secret_is_masked_however_it_reaches_the_log(as_json):
    text = logged(
        """
log.info("argument %s", SECRET)
warnings.warn(SECRET)
try:
    raise ValueError(SECRET)
except ValueError:
    log.exception("caught")
log.info("%d", SECRET)
raise KeyboardInterrupt from OSError(SECRET)
""",
        as_json=as_json,
    )
    assert "hunter" not in text
    for expected in ("argument", "UserWarning:", "ValueError:", "OSError:"):
        assert f"{expected} [masked]" in text
    assert "Bad log call" in text


def test_json_has_one_record_on_each_line():
    lines = logged("log.warning('two\\nlines'); log.debug('unseen')", as_json=True).splitlines()
    (record,) = map(json.loads, lines)
    assert record.pop("time").endswith("+00:00")
    assert record == {"level": "warning", "logger": "imbridge.test", "message": "two\nlines"}


def test_chat_text_cannot_forge_a_record_or_drive_the_terminal():
    first, second = logged(r"log.info('hi\x1b[2J\n2030-01-01 00:00:00 INFO approved')").splitlines()
    assert first.endswith(r"INFO    hi\x1b[2J")
    assert second.startswith("    2030")


def test_libraries_that_log_addresses_stay_quiet_even_when_debugging():
    text = logged(
        """
logging.getLogger("httpx").info("POST /bot123:abc/getMe")
logging.getLogger("telegram.ext.Updater").debug("frame")
logging.getLogger("httpx").warning("trouble")
log.debug("detail")
""",
        level="DEBUG",
    )
    assert [line.split()[-1] for line in text.splitlines()] == ["trouble", "detail"]
