"""A record, and the line that it is written as."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import cast

Value = str | int | float | bool | Sequence[str] | None

NO_HASH = "0" * 64  # the `prev` of the first record
OWN_FIELDS = frozenset({"seq", "time", "kind", "prev", "hash"})

# The kinds that the log writes about itself.
TORN = "torn"
DAMAGE = "damage"


class AuditError(Exception):
    """The log could not be read, or a record could not be written."""


@dataclass(frozen=True, slots=True)
class Record:
    """One line of the audit log."""

    seq: int
    time: datetime
    kind: str
    fields: Mapping[str, Value]
    prev: str
    hash: str

    def items(self, name: str) -> list[str]:
        """A field's values as text, whether it has none, one or several."""
        if (value := self.fields.get(name)) is None:
            return []
        return [str(item) for item in value] if isinstance(value, list) else [str(value)]

    def involves(self, person: str) -> bool:
        """Whether they asked or decided. Their id may be given with or without its chat."""
        people = (*self.items("person"), *self.items("by"))
        return any(person in (known, known.partition(":")[2]) for known in people)

    def as_json(self) -> dict[str, Value]:
        start = _start(self.seq, self.time, self.kind)
        return {**start, **self.fields, "prev": self.prev, "hash": self.hash}


def on_machine(runner: str) -> dict[str, str]:
    """The field that names a runner. A record about the bridge's own machine has none."""
    return {"machine": runner} if runner else {}


def _start(seq: int, time: datetime, kind: str) -> dict[str, Value]:
    return {"seq": seq, "time": time.isoformat(timespec="milliseconds"), "kind": kind}


def seal(
    seq: int, time: datetime, kind: str, fields: Mapping[str, Value], prev: str
) -> tuple[bytes, str]:
    """A record's line and its hash, which covers every byte of the line before it."""
    content = {**_start(seq, time, kind), **fields, "prev": prev}
    body = json.dumps(content, separators=(",", ":"), allow_nan=False).encode()[:-1]
    digest = hashlib.sha256(body).hexdigest()
    return body + line_ending(digest), digest


def line_ending(digest: str) -> bytes:
    return f',"hash":"{digest}"}}\n'.encode()


def is_sealed(line: bytes) -> bool:
    body = line[: -len(line_ending(NO_HASH))]
    return line.endswith(line_ending(hashlib.sha256(body).hexdigest()))


def is_torn(line: bytes) -> bool:
    """What a crash can leave: an unfinished line, or blocks that never reached the disk."""
    return not line.endswith(b"\n") or b"\0" in line


def parse(line: bytes) -> Record | None:
    """None if the line is not a record. Its hash is not checked."""
    try:
        match json.loads(line):
            case {
                "seq": int(seq),
                "time": str(time),
                "kind": str(kind),
                "prev": str(prev),
                "hash": str(digest),
                **fields,
            } if (moment := datetime.fromisoformat(time)).tzinfo:
                return Record(seq, moment, kind, cast(dict[str, Value], fields), prev, digest)
    except (ValueError, RecursionError):
        pass
    return None


def records(path: Path) -> Iterator[Record]:
    """Every readable record, oldest first. Only `verify` says whether they can be trusted."""
    with reading(path):
        if path.exists():
            with path.open("rb") as log:
                yield from filter(None, map(parse, log))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise AuditError(f"cannot read {error.filename or path}: {error.strerror}") from error
