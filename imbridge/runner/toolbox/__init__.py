"""`imbridge-chat`, the program through which any agent acts in the chat, in the sandbox too."""

from imbridge.runner.toolbox.commands import USAGE
from imbridge.runner.toolbox.server import Toolbox

__all__ = ["USAGE", "Toolbox"]
