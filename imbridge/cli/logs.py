"""The bridge's log: lines on standard error, with every secret masked."""

import logging
import sys
from collections.abc import Callable
from datetime import UTC, datetime
from json import dumps

from imbridge.plugins.manifests import all_manifests

# These log addresses, frames or whole messages below WARNING, and an address can hold a token.
_CHATTY = ("aiohttp", "asyncio", "httpcore", "httpx", "keyring", "markdown_it", "websockets")
# Logged text can come from a chat, and must not drive the terminal or pass for another record.
_PRINTABLE = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0))} | {
    ord("\t"): "\t",
    ord("\n"): "\n    ",
}


class _Masked(logging.Formatter):
    def __init__(self, mask: Callable[[str], str], *, json: bool) -> None:
        super().__init__()
        self._mask = mask
        self._json = json

    def format(self, record: logging.LogRecord) -> str:
        # Masking comes first: escaping could change a secret so that it no longer matches.
        text = self._mask(super().format(record))
        time = datetime.fromtimestamp(record.created, UTC)
        if self._json:
            return dumps(
                {
                    "time": time.isoformat(timespec="milliseconds"),
                    "level": record.levelname.lower(),
                    "logger": record.name,
                    "message": text,
                }
            )
        return f"{time.astimezone():%F %T} {record.levelname:<7} {text.translate(_PRINTABLE)}"


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            line = self.format(record)
        except Exception as error:
            # The standard handler would print the record's arguments here, unmasked.
            where = f"{record.pathname}:{record.lineno}"
            line = self.format(
                logging.makeLogRecord(
                    vars(record)
                    | {"msg": f"Bad log call at {where}: {type(error).__name__}", "args": ()}
                )
            )
        try:
            # Looked up each time, since a terminal chat redirects it to keep its prompt whole.
            print(line, file=sys.stderr, flush=True)
        except OSError:
            return  # a closed terminal or a full disk is no reason to fail the caller


def _is_news(record: logging.LogRecord) -> bool:
    """The NATS client makes asyncio say this whenever an encrypted connection ends."""
    return not str(record.msg).startswith("returning true from eof_received()")


def configure_logging(mask: Callable[[str], str], *, json: bool, level: int) -> None:
    """Send all logs, warnings and uncaught exceptions through `mask`. May be called again."""
    handler = _Stderr()
    handler.setFormatter(_Masked(mask, json=json))
    logging.basicConfig(handlers=[handler], level=level, force=True)
    declared = (name for manifest in all_manifests() for name in manifest.quiet_loggers)
    for name in (*_CHATTY, *declared):
        logging.getLogger(name).setLevel(max(level, logging.WARNING))
    logging.getLogger("asyncio").addFilter(_is_news)
    logging.captureWarnings(True)
    sys.excepthook = lambda kind, error, traceback: logging.getLogger("imbridge").critical(
        "Stopped by an unexpected error", exc_info=(kind, error, traceback)
    )
