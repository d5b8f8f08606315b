"""A push, as the gate judges it and as its card shows it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from approvals_cards import make_visible
from imbridge.common.values import shortened
from imbridge.policy.hosts import remote_host
from imbridge.ports.chat import File
from imbridge.ports.phrase import Phrase, phrase
from imbridge.ports.publishing import Outgoing, OutgoingFile
from imbridge.ports.risk import Assessment, Effect, Risk

SHORT = 7
_LONGEST_SUBJECT = 100


@dataclass(frozen=True, slots=True)
class NewPullRequest:
    """The words of a pull request that is not open yet."""

    title: str
    body: str


@dataclass(frozen=True, slots=True)
class PushCard:
    """All that one click releases."""

    outgoing: Outgoing
    pull: NewPullRequest | None
    warnings: tuple[Phrase, ...]
    text: Callable[[Phrase | str], str]  # translates and masks

    def assessment(self) -> Assessment:
        """The owner's rules see a `git push`. One can waive the card only for an ordinary push."""
        out = self.outgoing
        argv = ("git", "push", *["--force"] * out.forced, out.remote, out.branch)
        risk = Risk.UNKNOWN if self.pull or self.warnings else Risk.RISKY
        reason = phrase("pushes to {remote}", remote=out.remote)
        effect = Effect(risk, reason, argv, host=remote_host(out.address))
        tool = "Pull request" if self.pull else "Push"
        return Assessment(tool, (effect,), "\n".join(self._lines()), "", fingerprint=out.commit)

    def file(self, task: str) -> File:
        """The description, and each commit's message and diff. Not on the event loop."""
        head = f"{self.pull.title}\n\n{self.pull.body}\n\n\n" if self.pull else ""
        patch = self.outgoing.contents.patch.decode(errors="backslashreplace").replace(
            "\r\n", "␍\n"
        )
        return File(
            f"{task}-{self.outgoing.commit[:SHORT]}.diff", make_visible(head + patch).encode()
        )

    def _lines(self) -> Iterator[str]:
        out, text = self.outgoing, self.text
        if self.pull:
            yield text(phrase("Title: {title}", title=_line(self.pull.title)))
        yield text(phrase("Remote: {remote} {address}", remote=out.remote, address=out.address))
        branch = out.branch if out.previous else text(phrase("{branch} (new)", branch=out.branch))
        yield text(phrase("Branch: {branch} at {commit}", branch=branch, commit=out.commit[:12]))
        if out.base not in ("", out.branch):
            yield text(phrase("Base: {base}", base=out.base))
        yield text(phrase("Commits:"))
        for commit in out.contents.commits:
            subject = shortened(text(_line(commit.subject)), _LONGEST_SUBJECT)
            yield f"  {commit.id[:SHORT]} {subject}"
        yield text(phrase("Files:"))
        yield from map(self._file, out.contents.files)

    def _file(self, file: OutgoingFile) -> str:
        counts = f" +{file.insertions} −{file.deletions}" if file.in_patch else ""
        line = f"  {_line(file.path)}{counts}"
        if file.path in self.outgoing.owners_files:
            return self.text(phrase("{file} ⚠ with the owner's work", file=line))
        return line


def _line(text: str) -> str:
    """An agent chose it, and it must not pass for further lines of the card."""
    return make_visible(text).replace("\n", "␊")
