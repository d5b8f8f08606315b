"""What the icon and its menu show for the bridge's activity."""

from dataclasses import dataclass
from typing import Any, Literal

State = Literal["off", "disconnected", "connected", "working", "waiting", "paused"]
Verb = Literal["pause", "resume", "stop", "open", "quit"]

_MOST_TASKS = 20


@dataclass(frozen=True, slots=True)
class Action:
    """What a click does. None decides a card, or signs a browser in that could."""

    verb: Verb
    targets: tuple[str, ...] = ()  # tasks' ids, or an address


@dataclass(frozen=True, slots=True)
class Entry:
    """A line of the menu. With no label it is a separator, and with no action it is grey."""

    label: str = ""
    action: Action | None = None


@dataclass(frozen=True, slots=True)
class View:
    """All that the tray shows."""

    state: State
    summary: str
    entries: tuple[Entry, ...]


_QUIT = (Entry(), Entry("Close this icon", Action("quit")))


def unreachable(reason: str) -> View:
    return View("off", reason, (Entry(reason), *_QUIT))


def view_of(activity: dict[str, Any], notice: str = "") -> View:
    """`activity` is the bridge's reply to that order. `notice` is why the last click failed."""
    facts = _facts(activity)
    lines = (*facts.values(), activity.get("warning"), notice)
    pause = Entry("Pause", Action("pause"))
    url = activity["console"]
    console = Entry("Open the console", Action("open", (url,)))
    entries = (
        *(Entry(line) for line in lines if line),
        Entry(),
        Entry("Resume", Action("resume")) if activity["paused_by"] else pause,
        *_stops(activity["tasks"]),
        console if url else Entry("The console is off"),
        *_QUIT,
    )
    return View(next(iter(facts)), ". ".join(facts.values()), entries)


def _facts(activity: dict[str, Any]) -> dict[State, str]:
    """Those that hold. The first chooses the icon."""
    chats, cards = activity["connections"], activity["cards"]
    up = [each["chat"] for each in chats if each["state"] == "connected"]
    down = [each["chat"] for each in chats if each["chat"] not in up]
    with_card = {card["task"] for card in cards}
    working = [task for task in activity["tasks"] if task["id"] not in with_card]
    facts: dict[State, str] = {}
    if by := activity["paused_by"]:
        facts["paused"] = f"Paused by {by}"
    if cards:
        facts["waiting"] = f"Waiting for {_count(len(cards), 'card')}"
    if down:
        facts["disconnected"] = f"Not connected to {', '.join(down)}"
    if working and not by:
        facts["working"] = f"Working on {_count(len(working), 'task')}"
    if up:
        facts["connected"] = f"Connected to {', '.join(up)}"
    return facts or {"disconnected": "Not connected to any chat"}


def _stops(tasks: list[dict[str, Any]]) -> list[Entry]:
    entries = [
        Entry(f"Stop task {task['id']} in {task['project']}", Action("stop", (task["id"],)))
        for task in tasks[:_MOST_TASKS]
    ]
    if len(tasks) > 1:
        everything = Action("stop", tuple(task["id"] for task in tasks))
        entries.append(Entry(f"Stop all {len(tasks)} tasks", everything))
    return entries


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
