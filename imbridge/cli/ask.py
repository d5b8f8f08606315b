"""`imbridge ask`."""

import os
import shlex
import shutil
import signal
import sys
from functools import partial
from pathlib import Path

import click

from approvals_cards import make_visible
from imbridge.api import Client, Denied
from imbridge.cli.scripting import EXIT_CODES, exit_for, interruptible, script_options
from imbridge.common.errors import failure

_COMMAND = "imbridge.command"


class _TextThenCommand(click.Command):
    """Only what follows `--` is a command, so that a text without quotes is never run."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--" in args:
            split = args.index("--")
            args, ctx.meta[_COMMAND] = args[:split], args[split + 1 :]
        return super().parse_args(ctx, args)


@click.command("ask", cls=_TextThenCommand, epilog=EXIT_CODES)
@script_options
@click.argument("words", metavar="TEXT [-- COMMAND]", nargs=-1, required=True)
def command(client: Client, words: tuple[str, ...]) -> None:
    """Post a card, and exit with 0 only if it is approved.

    With COMMAND, the card shows it, and it is run here once it is approved:

    \b
      imbridge ask --room slack:C01ABC 'Deploy 1.4?' -- ./deploy.sh 1.4

    The exit code is then the command's. Interrupting this withdraws the card.
    """
    argv: list[str] | None = click.get_current_context().meta.get(_COMMAND)
    if argv == []:
        raise click.UsageError("There is no command after --.")
    program = shutil.which(argv[0]) if argv else None
    if argv and not program:
        raise failure(f"`{argv[0]}` is not a program that can be run, so nobody was asked.")
    shown = {"command": shlex.join(argv), "folder": str(Path.cwd())} if argv else {}
    try:
        approval = interruptible(partial(client.require, " ".join(words), shown))
    except Denied as denial:
        click.echo(f"imbridge: {make_visible(str(denial))}", err=True)
        sys.exit(exit_for(denial.ending))
    click.echo(f"Approved by {', '.join(approval.by)}.", err=True)
    if argv and program:
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and hands that on
            signal.signal(number, signal.SIG_DFL)
        os.execv(program, argv)
