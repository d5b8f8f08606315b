"""imbridge as a library: tasks and approval cards for any program. See docs/api.md."""

from typing import TYPE_CHECKING

from imbridge.api.client import Client, Task, connect
from imbridge.api.errors import Denied, Unreachable
from imbridge.api.hosting import Approvals, Bridge
from imbridge.common.results import Approval, Event, Result
from imbridge.ports.phrase import Problem

if TYPE_CHECKING:
    from imbridge.api.chat import BaseChat

__all__ = [
    "Approval",
    "Approvals",
    "BaseChat",
    "Bridge",
    "Client",
    "Denied",
    "Event",
    "Problem",
    "Result",
    "Task",
    "Unreachable",
    "connect",
]


def __getattr__(name: str) -> object:
    """The chat's port needs pydantic, which would slow the start of every script."""
    if name == "BaseChat":
        from imbridge.api.chat import BaseChat

        return BaseChat
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
