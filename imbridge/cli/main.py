"""The `imbridge` command. Each subcommand is imported only when it is run."""

import gc
from enum import IntEnum
from importlib import import_module
from typing import cast

import click
from click.shell_completion import CompletionItem

from imbridge.common.errors import Misconfigured
from imbridge.ports.phrase import Problem
from imbridge.util.garbage import without_collections


class Exit(IntEnum):
    """The exit statuses of the `imbridge` command."""

    DONE = 0
    FAILED = 1
    # From sysexits.h, far from the codes of the commands that `ask` runs.
    UNREACHABLE = 69
    EXPIRED = 75
    DENIED = 77
    MISCONFIGURED = 78  # EX_CONFIG; the systemd unit does not restart on it
    INTERRUPTED = 130


# The summaries are here so that `--help` and completion need not import every command.
_SECTIONS = {
    "Set up": {
        "init": "Make a bot and write the configuration.",
        "pair": "Print a one-time code that lets someone in.",
        "users": "List or remove the people who may use the bot.",
        "doctor": "Check everything, and say how to fix what fails.",
        "service": "Keep the bridge running in the background.",
        "voice": "Fetch or try the model that transcribes voice notes.",
        "runner": "Run tasks on other machines.",
        "completion": "Print the script for shell completion.",
    },
    "Run": {
        "connect": "Run the bridge.",
        "status": "Show connections, tasks and waiting cards.",
        "console": "Sign a phone or a browser in to the web console.",
        "tray": "Show the bridge's state in the desktop's panel.",
        "pause": "Hold all work.",
        "resume": "Carry on after a pause.",
        "stop": "Stop a task.",
        "reload": "Read the configuration again.",
    },
    "From scripts": {
        "run": "Start a task on the running bridge.",
        "ask": "Post a card, and go on only if it is approved.",
    },
    "Review": {
        "tasks": "List tasks, and remove their copies and merged branches.",
        "apply": "Bring a task's changes into your folder.",
        "attach": "Continue a task's session in this terminal.",
        "audit": "Read and verify the audit log.",
        "policy": "See what the gate would decide.",
    },
}
_SUMMARIES = {name: text for section in _SECTIONS.values() for name, text in section.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_SUMMARIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _SUMMARIES:
            with without_collections():
                module = import_module(f"imbridge.cli.{cmd_name}")
                gc.freeze()  # modules stay, so they need never be searched for garbage
            return cast(click.Command, module.command)
        if ctx.resilient_parsing or cmd_name.startswith("-"):
            return None
        from imbridge.config.spelling import did_you_mean

        hint = did_you_mean(cmd_name, _SUMMARIES)
        raise click.UsageError(f"No such command {cmd_name!r}.{hint}", ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _SUMMARIES))
        for title, section in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), text) for name, text in section.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        commands = [
            CompletionItem(name, help=text)
            for name, text in _SUMMARIES.items()
            if name.startswith(incomplete)
        ]
        return commands + click.Command.shell_complete(self, ctx, incomplete)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except (KeyboardInterrupt, click.Abort):
            click.echo(err=True)
            ctx.exit(Exit.INTERRUPTED)
        except BrokenPipeError:
            raise  # click ends quietly, as `| head` expects
        except (Problem, OSError) as problem:
            click.echo(f"imbridge: {problem}", err=True)
            ctx.exit(Exit.MISCONFIGURED if isinstance(problem, Misconfigured) else Exit.FAILED)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit codes: 0 done, 1 failed, 2 wrong usage, 78 bad configuration or credentials, "
    "130 interrupted.",
)
@click.version_option(package_name="imbridge", message="imbridge %(version)s")
def group() -> None:
    """Your coding agent in your team's chat, with risky calls held behind approval cards.

    New here? `imbridge connect` tries it in this terminal, and `imbridge init` sets up a bot.
    """


def main() -> None:
    group(prog_name="imbridge")
