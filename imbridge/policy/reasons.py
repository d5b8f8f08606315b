"""Every reason that the policy gives. Each completes "This call …"."""

from imbridge.ports.phrase import Phrase, phrase
from imbridge.ports.risk import UNRESOLVED

_LONGEST_VALUE = 80

ONLY_READS = phrase("only reads")
RUNS_INLINE_CODE = phrase("runs code that is written into the command")
CHANGES_REPOSITORY = phrase("makes a local change in git")
DISCARDS_WORK = phrase("can discard work or rewrite history in git")
USES_OTHER_REPOSITORY = phrase("uses another git repository, whose settings can run programs")
OPENS_PULL_REQUEST = phrase("opens a pull request")
PACKS = phrase("packs or unpacks files")
APPLIES_PATCH = phrase("applies a patch, which can change any file")
USES_CONTAINERS = phrase("controls containers, which can reach this whole machine")
USES_NETWORK = phrase("uses the network")
INSTALLS = phrase("installs or removes software")
DEPLOYS = phrase("may deploy, publish or change a remote service")
READS_REMOTE = phrase("reads from a remote service, with the owner's login")
DELETES_REMOTE = phrase("deletes something on a remote service, perhaps for good")
SHOWS_OTHER_TASKS = phrase("reaches commits that may be another task's work")
PRINTS_NAMELESS = phrase("prints a file that is named only by its hash, and may hold secrets")
CHANGES_SYSTEM = phrase("sees or changes this machine's processes or settings")
RUNS_AS_ANOTHER_USER = phrase("runs with another user's rights")
SHOWS_ENVIRONMENT = phrase("shows environment variables, which can hold secrets")
CATASTROPHIC = phrase("could destroy this machine's system or data")
CONTROLS_BRIDGE = phrase("controls the bridge itself")
TOO_LARGE = phrase("is too long or too deeply nested to check")
TOO_MANY_FILES = phrase("reaches too many files to check")
UNCHECKED = phrase("could not be checked")
CANNOT_PUSH = phrase(
    "pushes in a way that no card can show. The bridge pushes one branch of the project to one of "
    "its remotes, on `push` in the chat or `imbridge-chat push`"
)


def _short(value: str) -> str:
    """The card shows the whole call; a reason has to fit on a phone."""
    line = value.replace("\n", " ").encode(errors="replace").decode()
    line = line.replace(UNRESOLVED, "…")
    half = _LONGEST_VALUE // 2
    return line if len(line) <= _LONGEST_VALUE else f"{line[:half]}…{line[-half:]}"


def edits(path: str) -> Phrase:
    return phrase("edits `{path}`", path=_short(path))


def deletes(path: str) -> Phrase:
    return phrase("deletes `{path}`", path=_short(path))


def overwrites(path: str) -> Phrase:
    return phrase("overwrites `{path}`", path=_short(path))


def deletes_below(path: str) -> Phrase:
    return phrase("deletes whatever it finds in `{path}`", path=_short(path))


def edits_hard_link(path: str) -> Phrase:
    return phrase("edits `{path}`, which is a hard link to another file", path=_short(path))


def reads_outside(path: str) -> Phrase:
    return phrase("reads outside the project: `{path}`", path=_short(path))


def writes_outside(path: str) -> Phrase:
    return phrase("writes outside the project: `{path}`", path=_short(path))


def reaches_outside(path: str) -> Phrase:
    return phrase("reaches outside the project: `{path}`", path=_short(path))


def reads_beyond_sandbox(path: str) -> Phrase:
    return phrase("reads what the task's sandbox does not show: `{path}`", path=_short(path))


def writes_beyond_sandbox(path: str) -> Phrase:
    return phrase("writes where the task's sandbox cannot: `{path}`", path=_short(path))


def opens_secret(path: str) -> Phrase:
    return phrase("opens `{path}`, which may hold secrets", path=_short(path))


def prints_secret(path: str) -> Phrase:
    return phrase("can print `{path}` from git, which may hold secrets", path=_short(path))


def git_runs(command: str) -> Phrase:
    return phrase("has git run `{command}`, which may load project code", command=_short(command))


def changes_self_running(path: str) -> Phrase:
    return phrase("can change `{path}`, which tools run or obey unasked", path=_short(path))


def makes_link(path: str) -> Phrase:
    return phrase("makes or moves the link `{path}`", path=_short(path))


def makes_flag_like(path: str) -> Phrase:
    return phrase("makes `{path}`, a name that commands mistake for an option", path=_short(path))


def changes_permissions(path: str) -> Phrase:
    return phrase("changes who may use `{path}`", path=_short(path))


def touches_credentials(path: str) -> Phrase:
    return phrase("touches stored credentials: `{path}`", path=_short(path))


def touches_bridge(path: str) -> Phrase:
    return phrase("touches the bridge's own files: `{path}`", path=_short(path))


def runs_project_code(command: str) -> Phrase:
    return phrase("runs project code: `{command}`", command=_short(command))


def runs_unknown(command: str) -> Phrase:
    return phrase("runs `{command}`, whose effects are not known", command=_short(command))


def runs_on_unseen(program: str) -> Phrase:
    return phrase(
        "runs `{program}` on files that are not known in advance", program=_short(program)
    )


def uses_unknown_tool(tool: str) -> Phrase:
    return phrase("uses the tool `{tool}`, whose effects are not known", tool=_short(tool))


def unclear_use(program: str, word: str) -> Phrase:
    return phrase(
        "gives `{program}` something that cannot be checked: `{word}`",
        program=_short(program),
        word=_short(word),
    )


def unclear_syntax(syntax: str) -> Phrase:
    return phrase("uses shell syntax that cannot be checked: `{syntax}`", syntax=_short(syntax))


def sets_variable(name: str) -> Phrase:
    return phrase("sets `{name}`, which can change what programs do", name=_short(name))


def contacts(host: str) -> Phrase:
    return phrase("contacts `{host}`", host=_short(host))


def pushes(remote: str) -> Phrase:
    place = _short(remote) if remote else phrase("the usual remote")
    return phrase("pushes to {remote}", remote=place)
