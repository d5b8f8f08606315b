"""Ask the owner, or in a script take the defaults."""

from collections.abc import Sequence
from dataclasses import dataclass

import click


@dataclass(frozen=True, slots=True)
class Dialogue:
    """The questions that `init` asks in the terminal."""

    interactive: bool

    def heading(self, text: str) -> None:
        click.secho(f"\n{text}", bold=True)

    def ask(
        self, question: str, flag: str, default: str | None = None, secret: bool = False
    ) -> str:
        """`flag` is how a script gives this answer."""
        if self.interactive:
            return str(click.prompt(question, default, hide_input=secret)).strip()
        if default is None:
            raise click.UsageError(f"{question}: give it with {flag}.")
        return default

    def choose(self, question: str, flag: str, choices: Sequence[str], default: str | None) -> str:
        if self.interactive:
            choice = click.Choice(choices, case_sensitive=False)
            return str(
                click.prompt(
                    question, default, value_proc=lambda typed: choice(typed.strip()), type=choice
                )
            )
        return self.ask(question, flag, default)

    def confirm(self, question: str) -> bool:
        """For offers to try again, which a script declines."""
        return self.interactive and click.confirm(question, default=True)
