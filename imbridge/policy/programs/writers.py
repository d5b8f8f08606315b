"""Programs that make, move, change and delete files."""

import posixpath
import re

from imbridge.policy import reasons
from imbridge.policy.places import is_disk
from imbridge.policy.programs.invocation import Invocation, Unclear
from imbridge.policy.programs.usage import Arguments, parse
from imbridge.policy.shell.expansion import Matched
from imbridge.ports.risk import Risk

_OPTION = re.compile(r"-(?![rwx]+$)")  # `chmod -x` has a mode
_RECURSIVE = re.compile(r"-[a-zA-Z]*[rR][a-zA-Z]*|--r[a-z]*")


def tee(call: Invocation) -> None:
    parsed = parse("tee", call.args)
    for path in parsed.operands:
        call.write(path, appends=parsed.has("-a --append"))


def mkdir(call: Invocation) -> None:
    for path in parse("mkdir", call.args).operands:
        if ".." in path.lstrip("./").split("/"):  # -p makes each folder on the way
            raise Unclear(path)
        call.write(path, folder=True)


def remove(call: Invocation) -> None:
    recursive = any(map(_RECURSIVE.fullmatch, call.args))
    # Operands first, so that an unknown option cannot hide what is deleted.
    for word in call.args:
        if isinstance(word, Matched) and word.pattern == "/*":  # /bin and /lib are often links
            call.note(Risk.FORBIDDEN, reasons.CATASTROPHIC)
        if not word.startswith("-"):
            call.alter(word, reasons.deletes, recursive=recursive, follows=call.program == "shred")
    for word in parse("rm", call.args).operands:
        if word.startswith("-"):
            call.delete(word, recursive=recursive)


def permissions(call: Invocation) -> None:
    options = [word for word in call.args if _OPTION.match(word)]
    mode, *paths = [word for word in call.args if not _OPTION.match(word)] or [""]
    recursive = any(re.fullmatch(r"-\w*R\w*|--rec\w*", option) for option in options)
    for path in paths:
        if call.resolve(path) == "/":
            call.note(Risk.FORBIDDEN, reasons.CATASTROPHIC)
        if call.program == "chmod" and mode in ("+x", "u+x") and not options:
            call.write(path)
        else:
            call.alter(path, reasons.changes_permissions, recursive=recursive)
    if not paths or isinstance(mode, Matched) or set(options) - {"-R", "-v"}:
        raise Unclear(" ".join(options))


def dd(call: Invocation) -> None:
    for word in call.args:
        if word.startswith("of=") and is_disk(call.resolve(word[3:])):
            call.note(Risk.FORBIDDEN, reasons.CATASTROPHIC)
    raise Unclear(" ".join(call.args))


def link(call: Invocation) -> None:
    for source, target in _transfers(call, parse("ln", call.args).operands):
        start = call.within(posixpath.dirname(target))
        start.read(source)
        call.read(source)
        call.write(target)
        name = call.findings.disk.resolve_folder(posixpath.join(call.cwd, target))
        call.note(Risk.RISKY, reasons.makes_link(call.findings.places.name(name)))
        call.findings.disk.will_make(name, link_to=source)


def copy(call: Invocation) -> None:
    parsed = parse("cp", call.args)
    for source, target in _transfers(call, parsed.operands):
        call.read(source)
        call.findings.subjects.add(call.resolve(source))
        if parsed.has("-a -r -R --archive --recursive --preserve"):
            _carry(call, source, target)
        else:
            call.write(target)


def move(call: Invocation) -> None:
    move_files(call, parse("mv", call.args))


def move_files(call: Invocation, parsed: Arguments) -> None:
    for source, target in _transfers(call, parsed.operands):
        if call.is_vital(source, follows=False):
            call.note(Risk.FORBIDDEN, reasons.CATASTROPHIC)
        # `sed … > new && mv new old` is how a file is edited.
        edits = call.findings.disk.will_be_made(call.resolve(source)) and not call.is_folder(source)
        keeps = parsed.has("-n --no-clobber") and not parsed.has("-f -i --force")
        if call.exists(target) and not keeps and not edits:
            call.alter(target, reasons.overwrites, recursive=False, follows=False)
        for name in _carry(call, source, target):
            call.write(f"{source}/{name}")
        call.write(source)
        call.findings.moved.update(map(call.resolve, (source, target)))


def _transfers(call: Invocation, operands: list[str]) -> list[tuple[str, str]]:
    """Each source and where it lands. A folder that this line makes may not be there."""
    if len(operands) < 2 or isinstance(operands[-1], Matched):
        raise Unclear(" ".join(operands))
    *sources, target = operands
    into = call.is_folder(target) or len(sources) > 1
    pairs = [(s, f"{target}/{posixpath.basename(s.rstrip('/'))}") for s in sources if into]
    unsure = call.findings.disk.changed and len(sources) == 1 and call.is_folder(sources[0])
    return pairs + [(sources[0], target)] * (not into or unsure)


def _carry(call: Invocation, source: str, target: str) -> list[str]:
    """Check everything that arrives at `target`, and return its names."""
    disk = call.findings.disk
    is_folder = call.is_folder(source)
    if points_to := disk.link_target(disk.resolve_folder(posixpath.join(call.cwd, source))):
        _relink(call, target, points_to)
    real, places = call.resolve(source), call.findings.places
    # The sandbox's /tmp cannot be seen from here, so this may be a folder with anything in it.
    unseen = places.is_private_tmp(real) and (is_folder or not disk.will_be_made(real))
    onto_file = call.exists(target) and not call.is_folder(target)
    if unseen and not onto_file and not places.is_private_tmp(call.resolve(target)):
        call.note(Risk.RISKY, reasons.reads_outside(real), path=real, guarded=True)
    entries = call.below(real) if is_folder else []
    call.write(target, folder=is_folder)
    for entry in entries:
        disk.will_copy(f"{real}/{entry.name}")
        call.write(f"{target}/{entry.name}", folder=entry.is_folder)
        if entry.is_link:
            _relink(call, f"{target}/{entry.name}", disk.link_target(f"{real}/{entry.name}"))
    return [entry.name for entry in entries]


def _relink(call: Invocation, path: str, points_to: str | None) -> None:
    """A relative link leads somewhere else from its new place."""
    name = call.findings.disk.resolve_folder(posixpath.join(call.cwd, path))
    call.note(Risk.UNKNOWN, reasons.makes_link(call.findings.places.name(name)))
    call.findings.disk.will_make(name, link_to=points_to)
