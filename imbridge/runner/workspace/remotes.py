"""Look at a remote, fetch from it and push to it. Its address comes from the owner's checkout."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.ports.publishing import Outgoing
from imbridge.runner.variables import passed_on
from imbridge.runner.workspace.git import Git, GitResult, commit_id
from imbridge.runner.workspace.settings import without_login

Login = Callable[[str], Mapping[str, str] | None]
"""Git's settings for a remote's address, if the bridge has a token for it."""

# What the owner's own git signs in with. No program of an agent's gets these.
_LOGIN_VARIABLES = (
    *("SSH_AUTH_SOCK", "GIT_SSH", "GIT_SSH_COMMAND", "GIT_SSH_VARIANT", "GIT_ASKPASS"),
    *("DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "GH_CONFIG_DIR", "GH_TOKEN", "GCM_*"),
)
# With the owner's settings, a push could send more than one branch, or ask the forge to merge.
_ONLY_THE_BRANCH = ("--no-follow-tags", "--recurse-submodules=no", "--no-verify", "--porcelain")
_ONLY_THE_REF = ("--no-tags", "--no-prune", "--no-write-fetch-head", "--recurse-submodules=no")
_BAD_LOGIN = re.compile(
    r"Authentication failed|could not read (Username|Password)|Permission denied \(|error: 40[13]"
)
_MOVED = re.compile(r"\[rejected\] \((fetch first|non-fast-forward|stale info)\)")
_MOST_LINES = 6


@dataclass(frozen=True, slots=True)
class Listing:
    """Some of a remote's refs."""

    commits: dict[str, str]  # by the ref's full name
    default_branch: str | None


@dataclass(frozen=True, slots=True)
class Remote:
    """One address of a remote."""

    git: Git
    name: str
    url: str

    @classmethod
    async def of(cls, git: Git, name: str, login: Login | None, *, push: bool = False) -> "Remote":
        """With no `login`, git keeps to what it has, as it must in a sandbox."""
        if name not in (names := await remote_names(git)):
            raise Problem(
                phrase(
                    "The owner's repository has no remote `{name}`. It has: {names}.",
                    name=name,
                    names=", ".join(names),
                )
                if names
                else phrase("The owner's repository has no remote.")
            )
        url = await git.text("remote", "get-url", *["--push"] * push, "--", name)
        if login:
            git = git.with_env(**passed_on(os.environ, _LOGIN_VARIABLES))
            git = git.with_config(login(url) or {})
        return cls(git.with_env(LC_ALL="C").with_config({"push.pushOption": ""}), name, url)

    @property
    def address(self) -> str:
        """For people to read."""
        return without_login(self.url)

    async def look(self, *refs: str) -> Listing:
        outcome = await self.git.attempt("ls-remote", "--symref", "--", self.url, "HEAD", *refs)
        if outcome.status:
            raise Problem(self._failure(outcome))
        listing = os.fsdecode(outcome.output)
        found = re.findall(r"(?m)^([0-9a-f]+)\t(.+)$", listing)
        default = re.search(r"(?m)^ref: refs/heads/(.+)\tHEAD$", listing)
        return Listing({ref: oid for oid, ref in found if ref in refs}, default and default[1])

    async def fetch(self, ref: str, seen: str, into: str) -> str:
        """Returns the commit, which `into` then keeps. It is `seen`, unless that has just moved."""
        complete = await self.git.attempt("rev-list", "--quiet", seen, "--not", "--all")
        if complete.status:
            # By name, so that a partial clone keeps its filter.
            source = self.name if self.url == await self._fetch_url() else self.url
            options = (*_ONLY_THE_REF, "--refmap=", "-q", "--", source, f"+{ref}:{into}")
            if (outcome := await self.git.attempt("fetch", *options)).status:
                raise Problem(self._failure(outcome))
        else:
            await self.git.run("update-ref", into, seen)
        return commit_id(await self.git.find("rev-parse", "--verify", f"{into}^{{commit}}"))

    async def send(self, outgoing: Outgoing) -> None:
        """Push exactly that commit, to exactly that address."""
        if self.address != outgoing.address:
            raise Problem(phrase("The address of `{remote}` has changed.", remote=self.name))
        if outgoing.contents.large_files:
            await self._send_large_files(outgoing.contents.large_files)
        branch, ref = outgoing.branch, f"refs/heads/{outgoing.branch}"
        lease = [f"--force-with-lease={ref}:{outgoing.previous}"] if outgoing.forced else []
        outcome = await self.git.attempt(
            "push", *_ONLY_THE_BRANCH, *lease, "--", self.url, f"{outgoing.commit}:{ref}"
        )
        if not outcome.status:
            return
        said = os.fsdecode(outcome.output)
        if _MOVED.search(said):
            raise Problem(phrase("Somebody has changed `{branch}` meanwhile.", branch=branch))
        if "[remote rejected]" in said:
            reasons = re.findall(r"(?m)^remote: *(\S.*?)\s*$", outcome.errors)
            reasons += re.findall(r"\[remote rejected\] \((.*)\)", said)
            raise Problem(
                phrase(
                    "`{remote}` refused the push to `{branch}`, which may be protected: {reason}",
                    remote=self.name,
                    branch=branch,
                    reason=" ".join(reasons[-_MOST_LINES:])[:1000],
                )
            )
        raise Problem(self._failure(outcome))

    async def _send_large_files(self, ids: tuple[str, ...]) -> None:
        """Git LFS does this in a hook, and no hook runs here."""
        outcome = await self.git.attempt("lfs", "push", "--object-id", self.name, *ids)
        if outcome.status:
            raise Problem(self._failure(outcome))

    async def _fetch_url(self) -> str:
        return await self.git.text("remote", "get-url", "--", self.name)

    def _failure(self, outcome: GitResult) -> Phrase:
        detail = without_login(" ".join(outcome.complaint.split("\n")[:_MOST_LINES]))
        if _BAD_LOGIN.search(detail):
            return phrase(
                "`{remote}` does not accept the bridge's login. The owner can check the forge's "
                "`token` or git's own credentials with `imbridge doctor`. Git says: {detail}",
                remote=self.name,
                detail=detail,
            )
        return phrase("Git could not use `{remote}`: {detail}", remote=self.name, detail=detail)


async def remote_names(git: Git) -> list[str]:
    return (await git.text("remote")).split()


async def usual_remote(git: Git, branch: str = "") -> str:
    """That of a branch, if it has one. In a repository with none, one that does not exist."""
    names = await remote_names(git)
    wanted = (branch and await git.find("config", f"branch.{branch}.remote"), "origin", *names)
    return next((name for name in wanted if name in names), "origin")
