"""`imbridge completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

_SHELLS = {shell.name: shell for shell in (BashComplete, ZshComplete, FishComplete)}


@click.command("completion")
@click.argument("shell", type=click.Choice(list(_SHELLS), case_sensitive=False))
@click.pass_context
def command(ctx: click.Context, shell: str) -> None:
    """Print the script for shell completion.

    \b
    In ~/.bashrc:                   eval "$(imbridge completion bash)"
    In ~/.zshrc:                    eval "$(imbridge completion zsh)"
    In ~/.config/fish/config.fish:  imbridge completion fish | source
    """
    click.echo(
        _SHELLS[shell](ctx.find_root().command, {}, "imbridge", "_IMBRIDGE_COMPLETE").source()
    )
