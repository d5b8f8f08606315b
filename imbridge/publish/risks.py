"""What an approver must not overlook in a push."""

import re
from collections.abc import Callable, Iterator

from imbridge.policy.secret_files import is_secret_file
from imbridge.ports.phrase import Phrase, phrase
from imbridge.ports.publishing import Outgoing
from imbridge.turn.report import listed

# A forge or a CI service may run these with the repository's secrets, before anyone reviews them.
_CI_FILE = re.compile(
    r"\.(github|gitea|forgejo)/(workflows|actions)/.*|(.*/)?(action|\.gitlab-ci)\.ya?ml"
    r"|\.(gitlab/ci|circleci|buildkite|woodpecker|tekton|ci|semaphore|teamcity)/.*|(.*/)?Jenkinsfile.*"
    r"|\.?(travis|drone|woodpecker|cirrus|appveyor|(azure|bitbucket)-pipelines|cloudbuild|buildspec)"
    r"\.ya?ml"
)
# No line of a diff or of an indented message can pass for one of these.
_SECTION = re.compile(rb"(?m)^(?=diff --(?:git|cc) |commit [0-9a-f]{40})")
_HEADING = re.compile(rb"diff --cc (.+)|diff --git .+ \"?b/(.+?)\"?$|(commit \w{7})", re.MULTILINE)


def warnings(outgoing: Outgoing, mask: Callable[[bytes], bytes]) -> Iterator[Phrase]:
    """It reads the whole patch, so not on the event loop."""
    contents = outgoing.contents
    paths = [file.path for file in contents.files]
    if files := [*outgoing.owners_files]:
        yield phrase(
            "It publishes the owner's own unpublished work, which the change needs, in: {files}",
            files=listed(files),
        )
    if files := [*filter(is_secret_file, paths), *_with_secrets(contents.patch, mask)]:
        yield phrase("This looks like a secret: {files}", files=listed([*dict.fromkeys(files)]))
    if files := [*filter(_CI_FILE.fullmatch, paths)]:
        yield phrase("It changes CI, which may run with secrets: {files}", files=listed(files))
    if files := [file.path for file in contents.files if not file.in_patch]:
        yield phrase("The diff does not show what is in: {files}", files=listed(files))
    if contents.large_files:
        yield phrase("The diff shows only the ids of files in Git LFS. Their content is sent too.")
    if files := [*contents.submodules]:
        yield phrase(
            "It moves submodules, whose commits are not pushed: {files}", files=listed(files)
        )
    if outgoing.forced:
        yield phrase(
            "It replaces what this task pushed to `{branch}` before.", branch=outgoing.branch
        )
    if outgoing.branch == outgoing.base:
        yield phrase("It changes `{branch}` itself, with no pull request.", branch=outgoing.branch)
    yield from outgoing.warnings


def _with_secrets(patch: bytes, mask: Callable[[bytes], bytes]) -> Iterator[str]:
    """The files, and the commits' messages, that gain one."""
    for section in _SECTION.split(patch):
        if not (heading := _HEADING.match(section)):
            continue
        new = section if heading[3] else b"\n".join(re.findall(rb"(?m)^ ?\+.*", section))
        if mask(new) != new:
            yield next(filter(None, heading.groups())).decode(errors="replace")
