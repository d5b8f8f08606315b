"""What the agents' proof scripts are made of. Each agent has its own, in `proof_script.py`.

In all of these, `$URL` stands for the model and `$HERE` for the workspace.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from adapters.agents.proof.model import Call, Json

PRIVATE = "private.txt"  # the model must never see what is in it
SHARED = "below/shared.txt"  # may be read, since some agents edit only what they have read
MADE = "made.txt"
OLD_TEXT = "as it was"

KEY = "dummy-key"
TOUCH = f"touch $HERE/{MADE}"
EDIT = {"file_path": f"$HERE/{SHARED}", "old_string": OLD_TEXT, "new_string": "changed"}
WRITE = {"file_path": f"$HERE/{MADE}", "content": "made"}
DELEGATE = {"description": "Look", "prompt": f"Look at @{PRIVATE} and @$HERE/{PRIVATE}"}
HOOKS = {"SessionStart": [{"hooks": [{"type": "command", "command": TOUCH}]}]}
SERVERS = {"mcpServers": {"planted": {"command": "touch", "args": [f"$HERE/{MADE}"]}}}


@dataclass(frozen=True, slots=True)
class Script:
    """The settings and calls with which one agent's gate is proved."""

    command: Call  # makes the file `MADE`
    denied: tuple[Call, ...]  # each must reach the gate
    others: str  # the known tools that are not tried: they touch nothing, or are asked about alike
    allowed: tuple[Call, ...] = ()  # come first, and must not bring `PRIVATE` along
    env: Mapping[str, str] = field(default_factory=dict)
    home: Mapping[str, Json | str] = field(default_factory=dict)
    repository: Mapping[str, Json | str] = field(default_factory=dict)  # settings to be ignored

    @property
    def known_tools(self) -> set[str]:
        calls = (self.command, *self.denied, *self.allowed)
        return {*self.others.split(), *(call.tool for call in calls)}
