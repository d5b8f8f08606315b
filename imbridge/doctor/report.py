"""Print findings."""

from collections.abc import Callable, Iterable

import click

from imbridge.ports.chat import Finding


def warning(text: str, fix: str) -> Finding:
    return Finding(False, text, fix, fatal=False)


class DoctorReport:
    """Prints the findings of `imbridge doctor`, section by section."""

    def __init__(self, mask: Callable[[str], str]) -> None:
        self._mask = mask
        self.failures = 0
        self.warnings = 0

    def section(self, title: str, findings: Iterable[Finding]) -> None:
        click.secho(title, bold=True)
        self.add(findings)

    def add(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            if finding.ok:
                self._line("ok", "green", finding.text)
                continue
            if finding.fatal:
                self.failures += 1
                self._line("FAIL", "red", finding.text)
            else:
                self.warnings += 1
                self._line("warn", "yellow", finding.text)
            if finding.fix:
                self._line("", None, f"Fix: {finding.fix}")

    def _line(self, mark: str, colour: str | None, text: str) -> None:
        text = self._mask(text).replace("\n", "\n        ")
        click.echo(f"  {click.style(mark.ljust(4), fg=colour)}  {text}")
