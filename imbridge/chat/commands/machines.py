"""List the runners."""

from imbridge.chat.command import ChatCommand, Reply
from imbridge.chat.context import MessageContext
from imbridge.config.fleet import is_among
from imbridge.config.live import LiveConfig
from imbridge.delivery.compose import Bullet
from imbridge.ports.phrase import Phrase, phrase
from imbridge.ports.runner import MachineState, MachineStatus, Runner

_MOST_SHOWN = 30


class MachineCommands:
    """`machines`."""

    def __init__(self, config: LiveConfig, runner: Runner) -> None:
        self._config = config
        self._runner = runner

    def _machines(self, context: MessageContext, _: str) -> Reply:
        projects = context.projects()
        wanted = {name for project in projects.values() for name in project.runners}
        machines = [m for m in self._runner.machines() if is_among(wanted, m.name, m.labels)]
        if not machines:
            return [phrase("No other machine works for the projects here.")]
        machines.sort(key=lambda machine: machine.state != "online")
        reply: Reply = [Bullet(_described(machine)) for machine in machines[:_MOST_SHOWN]]
        more = len(machines[_MOST_SHOWN:])
        return [*reply, phrase("and {count} more", count=more)] if more else reply

    def commands(self) -> tuple[ChatCommand, ...]:
        """Without runners, the word stays a request to the agent."""
        about = phrase("the machines that run tasks")
        command = ChatCommand(("machines", "机器"), "machines", about, self._machines)
        return (command,) if self._config.now.fleet else ()


def in_words(state: MachineState) -> Phrase:
    return {
        "invited": phrase("invited"),
        "offline": phrase("offline"),
        "incompatible": phrase("its version does not fit"),
        "unreachable": phrase("not answering"),
        "draining": phrase("finishing its turns"),
        "online": phrase("online"),
    }[state]


def details(machine: MachineStatus) -> Phrase:
    return phrase(
        "turns {turns}/{slots} · labels: {labels} · imbridge {version}",
        turns=machine.turns,
        slots=machine.slots,
        labels=", ".join(machine.labels) or "-",
        version=machine.version or "-",
    )


def _described(machine: MachineStatus) -> Phrase:
    state, about = in_words(machine.state), details(machine)
    return phrase("`{name}` {state} · {about}", name=machine.name, state=state, about=about)
