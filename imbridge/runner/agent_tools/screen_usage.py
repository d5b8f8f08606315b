"""What an agent is told about screens. It stands apart, so that telling imports none of them."""

from imbridge.config.model import Project
from imbridge.runner.sandbox.probe import sandbox_problem

SCREENSHOT = """\
  imbridge-chat screenshot URL               post a picture of a page that you serve, phone-sized
  Add --desktop for that size, --full for the whole page, or --no-post to see it only yourself."""
_INPUTS = """\
  imbridge-chat {0} click X Y      in the picture's pixels; also double-click, right-click, move
  imbridge-chat {0} type TEXT      in any language
  imbridge-chat {0} key KEY...     such as Return, Tab or ctrl+a
  imbridge-chat {0} scroll X Y up|down|left|right [NOTCHES]"""
DISPLAY = f"""\
You have a private display. These commands print the path of its picture, for you to open.
  imbridge-chat screen open URL       show a page in a browser
  imbridge-chat screen start COMMAND  start any other program there
  imbridge-chat screen look
  imbridge-chat screen find [NAME]    list the buttons, fields and texts in view, with their X Y
  imbridge-chat screen click NAME     click the element of that name
{_INPUTS.format("screen")}
  imbridge-chat screen post           post its picture in the chat"""
REAL_SCREEN = """\
Only when asked to, use the owner's real screen. Each command waits for approval.
  imbridge-chat real-screen look           print the path of its picture, for you to open
  imbridge-chat real-screen post           post its picture in the chat"""
REAL_INPUTS = _INPUTS.format("real-screen")


def screen_usage(project: Project) -> str:
    sandboxed = sandbox_problem(project) is None
    parts = (
        SCREENSHOT * sandboxed,
        DISPLAY * (sandboxed and project.screen == "private"),
        REAL_SCREEN * project.real_screen,
        REAL_INPUTS * (project.real_screen and project.approvals_on_another_device),
    )
    return "\n".join(filter(None, parts))
