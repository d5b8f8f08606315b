"""Which files a recursive search opens. Where that is unsure, a file counts as opened."""

import functools
import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from imbridge.common.plain_files import plain_content
from imbridge.policy.effects import EffectRecorder, Enters

_IGNORE_FILES = (".gitignore", ".ignore", ".rgignore")
_LARGEST_IGNORE_FILE = 100_000
_MOST_ALTERNATIVES = 64


def may_match(name: str, glob: str) -> bool:
    """Judged by the last part of each, so it errs towards yes."""
    if re.search(r"[\[\\]|\{[^}]*[{/]", glob) or glob.count(",") > _MOST_ALTERNATIVES:
        return True
    last = posixpath.basename(glob.rstrip("/")).casefold()
    if last.count("{") > 1:
        return True
    braces = re.fullmatch(r"([^{]*)\{([^}]*)\}(.*)", last)
    globs = [braces[1] + one + braces[3] for one in braces[2].split(",")] if braces else [last]
    return any(fnmatchcase(posixpath.basename(name).casefold(), one) for one in globs)


def surely_matches(name: str, glob: str) -> bool:
    """Only a glob on the bare name, which every tool reads alike."""
    return not re.search(r"[\[\\{/]", glob) and fnmatchcase(posixpath.basename(name), glob)


def like_ripgrep(
    recorder: EffectRecorder, root: str, globs: Sequence[str], *, hidden: bool, skips_ignored: bool
) -> Enters:
    """A glob, or a `!` line in an ignore file, brings back what is hidden or ignored."""
    wanted = [glob for glob in globs if not glob.startswith("!")]
    real = recorder.resolve(root)
    inside = not recorder.findings.places.name(real).startswith("/")
    ignored = functools.cache(
        lambda: recorder.findings.disk.ignored(real) if skips_ignored and inside else frozenset()
    )
    above = (Path(real), *Path(real).parents)
    exceptions = [glob for folder in above for glob in _exceptions(recorder, folder)]
    anchored = real == recorder.cwd and (root == "." or root == real)

    def enters(name: str, is_folder: bool) -> bool:
        near = [glob for glob in globs if not anchored or _may_be_below(name, glob)]
        last = next((g for g in reversed(near) if _decides(g, name, is_folder)), None)
        if last is None:
            skipped = name in ignored() or (not hidden and posixpath.basename(name).startswith("."))
            skipped = skipped and not any(may_match(name, glob) for glob in exceptions)
            entered = not skipped and (is_folder or not wanted)
        else:
            entered = not last.startswith("!")
        if entered and is_folder:
            exceptions.extend(_exceptions(recorder, f"{real}/{name}"))
        return entered

    return enters


def _may_be_below(name: str, glob: str) -> bool:
    """A glob such as `src/**` starts at the working folder."""
    folder = re.match(r"\w[\w.-]*/(?=.)", glob)
    return not folder or name.casefold().startswith(folder[0].casefold())


def _decides(glob: str, name: str, is_folder: bool) -> bool:
    if not glob.startswith("!"):
        return may_match(name, glob)
    glob = glob[1:]
    if is_folder:
        glob = glob.removesuffix("/**") if glob.startswith("**/") else glob.removesuffix("/")
    return surely_matches(name, glob.removeprefix("**/"))


def _exceptions(recorder: EffectRecorder, folder: str | Path) -> list[str]:
    globs = []
    for file in (Path(folder, name) for name in _IGNORE_FILES):
        if (
            recorder.findings.disk.will_be_made(str(file))
            or str(file) in recorder.findings.subjects
        ):
            return ["*"]
        if file.is_file():
            if (content := plain_content(file, _LARGEST_IGNORE_FILE)) is None:
                return ["*"]
            lines = content.decode("utf-8-sig", "replace").splitlines()
            globs += [line[1:].strip() for line in lines if line.startswith("!")]
    return globs
