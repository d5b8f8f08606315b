"""The private display, and pictures of a page that the task serves."""

from imbridge.policy.command_line import CommandLine
from imbridge.policy.effects import EffectRecorder
from imbridge.ports.calls import UseScreen
from imbridge.ports.phrase import phrase
from imbridge.ports.risk import Risk


def use(action: UseScreen, cwd: str, recorder: EffectRecorder) -> None:
    match action.use:
        case "look":
            recorder.note(Risk.READ, phrase("looks at the task's private display"))
        case "page":
            reason = phrase("runs the task's page in a browser")
            recorder.note(Risk.LOCAL, reason, grant="imbridge-chat screenshot", runs_code=True)
        case "input":
            # Keys that reach a terminal there run commands that the policy never reads.
            reason = phrase("uses the task's private display, which can run code")
            recorder.note(Risk.LOCAL, reason, grant="imbridge-chat screen", runs_code=True)
    if action.command:
        recorder.look(cwd)
        CommandLine(recorder.findings).judge(action.command, cwd)
