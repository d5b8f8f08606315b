"""Read an `imbridge-chat` command line. This runs in the bridge, which trusts none of it."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePath

from imbridge.ports.publishing import Publish
from imbridge.ports.teammate import (
    Act,
    AskPerson,
    CallTool,
    PostUpdate,
    ReadThread,
    Recur,
    SendFile,
    StartSubtask,
    WakeUp,
)

USAGE = """\
During a turn, you can act in the chat by running `imbridge-chat`. Quote each argument.
  imbridge-chat post TEXT                    post an update now, in Markdown
  imbridge-chat send-file PATH               send a file from the workspace
  imbridge-chat thread                       print the conversation so far
  imbridge-chat ask QUESTION [OPTION...]     ask a person, wait, and print the answer
  imbridge-chat subtask [--agent NAME] TEXT  start another task, which knows nothing but TEXT
  imbridge-chat subtask --project NAME TEXT  the same, in another project
  imbridge-chat pr TITLE [BODY]              when asked for a pull request; follow its template
  imbridge-chat push                         when asked to push, or to add to the pull request
  imbridge-chat wake DELAY TEXT              be sent TEXT after 90s, 10m or 2h; use it, not sleep
  imbridge-chat schedule CRON ZONE TEXT      a recurring job: '0 9 * * 1-5' Europe/Berlin TEXT
  Add --quiet to wake or schedule if people want to hear only when there is something to report."""

_FLAGS = {"subtask": ("--agent", "--project"), "wake": ("--quiet",), "schedule": ("--quiet",)}
_WITHOUT_VALUE = ("--quiet",)
_FLAG = re.compile(r"(?P<name>--?[A-Za-z][\w-]{0,63})(=(?P<value>.*))?")
_LONGEST_TEXT = 64_000
_LONGEST_OPTION = 200
_MOST_OPTIONS = 10
_MOST_DAYS = 30
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


class BadRequest(Exception):
    """The message tells the agent what to change."""


def asks_for_help(words: Sequence[str]) -> bool:
    return list(words) == ["help"] or (0 < len(words) <= 2 and words[-1] in ("-h", "--help"))


def check_text(words: Sequence[str]) -> None:
    if any(re.search("[\0\ud800-\udfff]", word) for word in words):
        raise BadRequest("The arguments must be UTF-8 text.")


def parse(words: Sequence[str], cwd: str) -> Act:
    check_text(words)
    words, flags = _take_flags(words)
    match words:
        case ["post", *text]:
            return PostUpdate(_text(text))
        case ["send-file", path] if path:
            return SendFile(_absolute(path, cwd))
        case ["thread"]:
            return ReadThread()
        case ["pr", title, *body] if len(body) <= 1:
            return Publish(True, _text([title]), _text(body) if any(body) else "")
        case ["pr" | "push" as word]:
            return Publish(word == "pr")
        case ["ask", question, *options]:
            return AskPerson(_text([question]), _options(options))
        case ["subtask", *text]:
            return _subtask(text, flags)
        case ["tool", name, *arguments] if len(arguments) <= 1:
            return CallTool(_text([name]), _json_object(_text(arguments or ["{}"])))
        case ["wake", delay, *text]:
            return WakeUp(_seconds(delay), _text(text), quiet="--quiet" in flags)
        case ["schedule", cron, zone, *text]:
            return Recur(_cron(cron), _zone(zone), _text(text), quiet="--quiet" in flags)
    raise BadRequest(f"That is not one of the commands.\n{USAGE}")


def _text(words: Sequence[str]) -> str:
    text = " ".join(words)
    if not text.strip():
        raise BadRequest("The text is empty.")
    if len(text) > _LONGEST_TEXT:
        raise BadRequest(f"The text is over {_LONGEST_TEXT:,} characters. Use send-file instead.")
    return text


def _json_object(text: str) -> str:
    with suppress(ValueError, RecursionError):
        if isinstance(json.loads(text), dict):
            return text
    raise BadRequest("""A tool's arguments are one JSON object, such as '{"name": "value"}'.""")


def _absolute(path: str, cwd: str) -> str:
    # `..` stays in: only the workspace's own check can resolve it past symlinks.
    joined = PurePath(cwd, path)
    if not joined.is_absolute() or len(str(joined)) > 4096 or not str(joined).isprintable():
        raise BadRequest("The path is too long, or has characters that cannot be shown.")
    return str(joined)


def _options(options: Sequence[str]) -> tuple[str, ...]:
    if len(options) > _MOST_OPTIONS:
        raise BadRequest(f"A question has at most {_MOST_OPTIONS} options. Is it in quotes?")
    if not all(0 < len(option.strip()) <= _LONGEST_OPTION for option in options):
        raise BadRequest(f"An option has 1 to {_LONGEST_OPTION} characters.")
    return tuple(option.strip() for option in options)


def _take_flags(words: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The other words, and each flag's value. A text such as "- one" or "--- a" is no flag."""
    plain: list[str] = []
    flags: dict[str, str] = {}
    rest, known = iter(words), _FLAGS.get(words[0], ()) if words else ()
    for word in rest:
        if word == "--":
            plain += rest
        elif not (flag := _FLAG.fullmatch(word)):
            plain.append(word)
        elif flag["name"] not in known:
            raise BadRequest(
                f"There is no option {flag['name']} here. Put -- before an argument that only "
                f"looks like one.\n{USAGE}"
            )
        elif flag["name"] in flags:
            raise BadRequest(f"{flag['name']} is given twice.")
        elif flag["name"] in _WITHOUT_VALUE:
            if flag["value"] is not None:
                raise BadRequest(f"{flag['name']} takes no value.")
            flags[flag["name"]] = ""
        else:
            flags[flag["name"]] = next(rest, "") if flag["value"] is None else flag["value"]
    return plain, flags


def _subtask(text: Sequence[str], flags: dict[str, str]) -> StartSubtask:
    agent, project = flags.get("--agent"), flags.get("--project")
    if agent is not None and not re.fullmatch(r"\w[\w.-]{0,63}", agent):
        raise BadRequest("--agent takes the name of an agent.")
    if project is not None and not re.fullmatch(r"[^-\s].{0,199}", project):
        raise BadRequest("--project takes the name of a project.")
    return StartSubtask(_text(text), agent and agent.lower(), project=project)


def _seconds(delay: str) -> int:
    delay = delay.lower()
    if not re.fullmatch(r"(\d{1,8}[smhd]){1,4}", delay):
        raise BadRequest("A delay is a whole number and its unit: 90s, 10m, 2h, 1d or 1h30m.")
    seconds = sum(int(count) * _SECONDS[unit] for count, unit in re.findall(r"(\d+)(.)", delay))
    if not 0 < seconds <= _MOST_DAYS * _SECONDS["d"]:
        raise BadRequest(f"A delay is between one second and {_MOST_DAYS} days.")
    return seconds


def _cron(text: str) -> str:
    from datetime import datetime

    from cronsim import CronSim, CronSimError

    fields = text.split()
    if len(fields) != 5 or len(text) > 500:
        raise BadRequest("CRON is five fields in one quoted argument, such as '0 9 * * 1-5'.")
    try:
        CronSim(text, datetime.now())
    except (CronSimError, ValueError) as error:
        raise BadRequest(f"CRON is not valid: {error}.") from error
    return " ".join(fields)


def _zone(name: str) -> str:
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError) as error:
        raise BadRequest("ZONE is the name of a time zone, such as UTC or Asia/Tokyo.") from error
