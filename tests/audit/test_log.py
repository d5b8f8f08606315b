import errno
import json
import os
import resource
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from imbridge.audit import AuditError, AuditLog, anchor, records, verify
from imbridge.audit import log as log_module
from imbridge.text.masking import Masker

WRITER = """
import sys, pathlib
from imbridge.audit import AuditLog
log = AuditLog(pathlib.Path(sys.argv[1]), str)
while True:
    log.append("turn", durable=False, text="x" * 9000)
    print(log.append("call", input="ls"), flush=True)
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "audit.jsonl"


def write(path, count=5, **options):
    """Leaves the log as a killed bridge does: not closed."""
    log = AuditLog(path, str)
    return [log.append("call", input=f"rm {number}", **options) for number in range(count)]


def change(path, edit):
    path.write_bytes(b"".join(edit(path.read_bytes().splitlines(keepends=True))))


def kinds(path):
    return [json.loads(line)["kind"] for line in path.read_text().splitlines()]


@contextmanager
def room_for(size):
    """As a full disk does, this lets part of a write through and refuses the rest."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_records_are_masked_chained_and_private(path):
    log = AuditLog(path, Masker(["hunter22"]).mask)
    first = log.append("call", input="echo hunter22 你好\n\udcff", by=("hunter22",), ok=True)
    second = log.append("outcome", durable=False, seconds=0.5, reason=None)
    log.close()

    one, two = records(path)
    assert one.fields == {"input": "echo [masked] 你好\n\udcff", "by": ["[masked]"], "ok": True}
    assert (one.seq, one.hash, two.seq, two.prev, two.hash) == (1, first, 2, first, second)
    assert {stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()} == {0o600}
    assert (verify(path).fault, verify(path).count) == (None, 2)


def test_a_log_that_never_existed_is_whole(path):
    assert (verify(path).fault, list(records(path))) == (None, [])
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize("fields", [{"hash": "mine"}, {"seconds": float("nan")}])
def test_a_record_that_would_not_read_back_is_refused(path, fields):
    log = AuditLog(path, str)
    with pytest.raises(AuditError):
        log.append("call", **fields)
    log.append("call")
    assert (verify(path).fault, kinds(path)) == (None, ["call"])


def test_a_durable_record_costs_one_sync_and_others_none(path, monkeypatch):
    log = AuditLog(path, str)
    synced = []
    monkeypatch.setattr(log_module, "_sync_data", lambda _: synced.append(kinds(path)))
    monkeypatch.setattr(os, "fsync", synced.append)
    log.append("request", durable=False)
    log.append("call")
    assert synced == [["request", "call"]]


DAMAGE = {
    "edit": (lambda ls: [ls[0], ls[1].replace(b"rm", b"ls"), *ls[2:]], "Line 2 was edited"),
    "spacing": (lambda ls: [ls[0].replace(b",", b", "), *ls[1:]], "Line 1 was edited"),
    "nulls": (lambda ls: [ls[0], b"\0" * 9 + ls[1][9:], *ls[2:]], "Line 2 was edited"),
    "junk": (lambda ls: [*ls, b"{}\n"], "Line 6 was edited"),
    "first gone": (lambda ls: ls[1:], "Record 1 was removed"),
    "removal": (lambda ls: [ls[0], *ls[3:]], "Records 2 to 3 were removed"),
    "swap": (lambda ls: [ls[0], ls[2], ls[1], *ls[3:]], "reordered"),
    "repeat": (lambda ls: [*ls, ls[-1]], "repeats record 5"),
    "cut": (lambda ls: ls[:-1], "Record 5 was cut off"),
    "cut in a line": (lambda ls: [*ls[:3], ls[3][:40]], "Records 4 to 5 were cut off"),
    "emptied": (lambda ls: [], "Records 1 to 5 were cut off"),
}


@pytest.mark.parametrize("durable", [True, False])
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_named_and_no_restart_hides_it(path, damage, durable):
    edit, expected = DAMAGE[damage]
    write(path, durable=durable)
    change(path, edit)
    assert expected in verify(path).fault
    for _ in range(2):
        (latest,) = write(path, 1)
        assert expected in verify(path).fault
        assert list(records(path))[-1].hash == latest


def test_every_changed_byte_is_found(path):
    write(path, 2)
    sound = path.read_bytes()
    for index, byte in enumerate(sound):
        path.write_bytes(sound[:index] + bytes([byte ^ 1]) + sound[index + 1 :])
        assert verify(path).fault, index


def test_a_deleted_log_is_found_before_and_after_a_restart(path):
    write(path)
    path.unlink()
    assert "deleted" in verify(path).fault
    write(path)
    assert "Records 1 to 5 were cut off" in verify(path).fault


def test_deleting_the_anchor_does_not_hide_a_cut(path):
    write(path)
    change(path, lambda lines: lines[:-1])
    path.with_suffix(".head").unlink()
    assert "audit.head is missing" in verify(path).fault
    write(path)
    assert "audit.head was missing" in verify(path).fault


def test_another_chain_in_place_of_the_log_is_found(path):
    write(path)
    write(other := path.with_name("other.jsonl"), 6, person="someone")
    other.replace(path)
    assert "rewritten" in verify(path).fault
    write(path)
    assert verify(path).fault


def test_a_log_cut_under_a_running_bridge_still_gets_its_records(path):
    log = AuditLog(path, str)
    log.append("call")
    for file in list(path.parent.iterdir()):
        file.unlink()
    log.append("decision")
    assert kinds(path) == ["damage", "decision"]
    assert "Record 1 was cut off" in verify(path).fault


@pytest.mark.parametrize("count", [0, 3])
@pytest.mark.parametrize("torn", [b'{"seq":4,"ti', b"\0" * 30 + b'"}\n{"seq":5'])
def test_a_torn_line_is_no_fault_and_is_kept_as_evidence(path, count, torn):
    write(path, count)
    change(path, lambda lines: [*lines, torn])
    report = verify(path)
    assert (report.fault, "torn by a crash" in report.notes[0]) == (None, True)

    write(path, 1)
    assert kinds(path)[count:] == ["torn", "call"]
    (evidence,) = path.parent.glob("audit.torn-*")
    assert evidence.read_bytes() == torn
    report = verify(path)
    assert (report.fault, evidence.name in report.notes[0]) == (None, True)


def test_a_crash_between_the_record_and_the_anchor_loses_nothing(path):
    write(path, 2)
    behind = path.with_suffix(".head").read_bytes()
    write(path, 2)
    path.with_suffix(".head").write_bytes(behind)
    write(path, 1)
    assert (verify(path).fault, verify(path).count) == (None, 5)


def test_a_power_cut_may_take_only_records_that_were_not_durable(path, monkeypatch):
    write(path, 2)
    write(path, 2, durable=False)
    monkeypatch.setattr(anchor, "_boot", lambda: "the next boot")
    change(path, lambda lines: lines[:2])
    assert verify(path).fault is None
    change(path, lambda lines: lines[:1])
    assert "Record 2 was cut off" in verify(path).fault


@pytest.mark.parametrize("room", [0, 25])
def test_a_full_disk_refuses_the_record_and_harms_nothing(path, room):
    log = AuditLog(path, str)
    log.append("request", text="x" * 1000)
    with pytest.raises(AuditError, match="cannot write"), room_for(path.stat().st_size + room):
        log.append("call")
    assert (verify(path).fault, verify(path).notes) == (None, [])
    log.append("decision")
    assert (verify(path).fault, kinds(path)) == (None, ["request", "decision"])


def test_a_record_that_could_not_be_synced_is_taken_back(path, monkeypatch):
    def fail(_):
        raise OSError(errno.EIO, "Input/output error")

    log = AuditLog(path, str)
    with monkeypatch.context() as patch:
        patch.setattr(log_module, "_sync_data", fail)
        with pytest.raises(AuditError, match="Input/output"):
            log.append("call")
    log.append("decision")
    assert (verify(path).fault, kinds(path)) == (None, ["decision"])


def test_opening_reads_none_of_the_earlier_records(path, monkeypatch):
    write(path, 50)
    monkeypatch.setattr(log_module, "parse", lambda line: pytest.fail(f"read {line}"))
    write(path, 1)
    assert verify(path).count == 51


def test_two_writers_share_one_chain(path):
    with ThreadPoolExecutor() as pool:
        written = list(pool.map(lambda _: write(path, 100, durable=False), range(2)))
    assert verify(path).fault is None
    assert {record.hash for record in records(path)} == {*written[0], *written[1]}


def test_it_verifies_while_being_written_and_after_each_kill(path):
    for _ in range(3):
        with subprocess.Popen(
            [sys.executable, "-c", WRITER, path], stdout=subprocess.PIPE, text=True
        ) as writer:
            try:
                for _ in range(5):
                    promised = writer.stdout.readline().strip()
                    report = verify(path, [promised])
                    assert (report.fault, list(report.found)) == (None, [promised])
            finally:
                writer.send_signal(signal.SIGKILL)
        assert verify(path).fault is None
