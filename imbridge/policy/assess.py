"""What one tool call would do."""

import logging
from dataclasses import replace

from imbridge.policy import file_tools, reasons, screens
from imbridge.policy.changes import describe
from imbridge.policy.command_line import CommandLine
from imbridge.policy.containment import AllowList
from imbridge.policy.disk import TooManyFiles
from imbridge.policy.effects import EffectRecorder
from imbridge.policy.findings import Findings
from imbridge.policy.limits import TooLarge
from imbridge.policy.programs.network import fetch
from imbridge.policy.scope import Scope
from imbridge.ports.calls import Change, Fetch, Other, Read, Run, Think, ToolCall, UseScreen, Write
from imbridge.ports.risk import UNRESOLVED, Assessment, Effect, Risk

log = logging.getLogger(__name__)


def assess(call: ToolCall, scope: Scope) -> Assessment:
    """Runs none of the project's code and never raises: what cannot be checked does not pass."""
    findings = Findings(scope)
    recorder = EffectRecorder(findings, findings.disk.resolve(call.cwd))
    shown, syntax = _shown_unexamined(call), "json"
    held = isinstance(call.action, Run)  # by the sandbox; a file tool only by the allow-list
    try:
        if scope.containment:
            AllowList(scope, scope.containment, recorder).hold(call.action)
            held = True
        shown, syntax = _shown(call, recorder)
        _examine(call, recorder)
    except TooLarge:
        if scope.containment:
            _stopped_short(call, recorder, Effect(Risk.UNKNOWN, reasons.TOO_LARGE))
        else:
            recorder.note(Risk.FORBIDDEN, reasons.TOO_LARGE)
    except TooManyFiles:
        _stopped_short(call, recorder, Effect(Risk.UNKNOWN, reasons.TOO_MANY_FILES))
    except Exception:
        log.exception("The policy failed on a call to %s", call.tool)
        _stopped_short(call, recorder, Effect(Risk.UNKNOWN, reasons.UNCHECKED))
    if scope.containment and not held:
        recorder.note(Risk.FORBIDDEN, reasons.UNCHECKED)
    effects = _distinct(findings.effects) or (Effect(Risk.READ, reasons.ONLY_READS),)
    places = findings.places
    folder = places.name(recorder.cwd) if isinstance(call.action, Run) else "."
    fingerprint = findings.fingerprint()
    # The owner's rules may spell out the project's path.
    workspace = scope.mount.in_sandbox(places.workspace) if scope.mount else places.workspace
    leaves = isinstance(call.action, Fetch | Other) or call.action == Write(())
    contained = bool(scope.containment) and not (leaves or any(e.publishes for e in effects))
    return Assessment(
        call.tool,
        effects,
        shown,
        syntax,
        fingerprint,
        workspace,
        folder,
        contained,
        findings.makes(),
        findings.moves(),
    )


def _examine(call: ToolCall, recorder: EffectRecorder) -> None:
    match call.action:
        case Run(command):
            if recorder.findings.places.name(recorder.cwd).startswith("/"):
                recorder.look(call.cwd)
            CommandLine(recorder.findings).judge(command, call.cwd)
        case Read() as action:
            file_tools.read(action, recorder)
        case Write(changes) if changes:
            for change in changes:
                file_tools.write(change, recorder)
        case Fetch(url):
            fetch(recorder, url)
        case UseScreen() as action:
            screens.use(action, call.cwd, recorder)
        case Think():
            pass
        case Other() | Write():
            recorder.note(Risk.RISKY, reasons.uses_unknown_tool(call.tool), runs_code=True)


def _shown(call: ToolCall, recorder: EffectRecorder) -> tuple[str, str]:
    match call.action:
        case Run(command):
            return command, "bash"
        case Read(paths, glob=glob):
            return "\n".join([*paths, *filter(None, [glob, call.input])]), "text"
        case Write(changes) if changes:
            # An agent's input may quote a secret file, so it is shown only for lack of a diff.
            unknown = any(change == Change(change.path) for change in changes)
            return _diff(changes, recorder) + call.input * unknown, "diff"
        case Fetch(url):
            return "\n".join(filter(None, [url, call.input])), "text"
        case Other(changes=changes) if changes:
            return f"{call.input}\n{_diff(changes, recorder)}", "diff"
        case UseScreen():
            return call.input, "text"
        case _:
            return call.input, "json"


def _diff(changes: tuple[Change, ...], recorder: EffectRecorder) -> str:
    return "".join(describe(change, recorder).removesuffix("\n") + "\n" for change in changes)


def _shown_unexamined(call: ToolCall) -> str:
    if isinstance(call.action, Write):
        return "\n".join(change.path for change in call.action.changes)
    return call.input or repr(call.action)


def _stopped_short(call: ToolCall, recorder: EffectRecorder, effect: Effect) -> None:
    """What was not examined may be anything that a rule names."""
    argv = (call.action.command,) if isinstance(call.action, Run) else ()
    unknown = replace(effect, argv=argv, path=".", below=None, host=UNRESOLVED, runs_code=True)
    recorder.findings.effects.append(replace(unknown, obscure=bool(argv)))


def _distinct(effects: list[Effect]) -> tuple[Effect, ...]:
    # A command's words are one object, and hashing them for each of its files would be quadratic.
    return tuple({(id(e.argv), replace(e, argv=())): e for e in effects}.values())
