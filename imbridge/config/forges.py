"""A project's forge: which one it is, and which remotes its token may go to."""

import base64
import re
import subprocess
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from imbridge.common.errors import Misconfigured, misconfigured
from imbridge.common.own_programs import remembered_program
from imbridge.common.remotes import Remote
from imbridge.config.error_list import ErrorList
from imbridge.config.model import ForgeSettings, Project
from imbridge.plugins import forge_names, forge_plugin

_EXAMPLE = 'such as api_url = "https://git.example.org"'
_REPOSITORY = re.compile(r"(?!\.+/)[\w.+-]+(/(?!\.+(/|$))[\w.+-]+)+", re.ASCII)


def completed(key: str, forge: ForgeSettings, folder: Path, errors: ErrorList) -> ForgeSettings:
    """With `kind` and `api_url` filled in. They are fixed here, so that no remote that is added
    or chosen later can lead the token to another host."""
    if not re.fullmatch(r"[!-~]*", forge.token.get_secret_value()):
        errors.add(f"{key}.token", "has a space, a line break or a character that no token has.")
    try:
        site = _typed_site(forge.api_url) if forge.api_url else _site_of_checkout(folder)
    except Misconfigured as mistake:
        errors.add(f"{key}.api_url", str(mistake))
        return forge
    kind, kinds = forge.kind or _kind_at(site.host), ", ".join(forge_names())
    if kind is None:
        errors.add(f"{key}.kind", f"is missing, and {site.host} could be any of: {kinds}.")
    elif kind not in forge_names():
        errors.add(f"{key}.kind", f"there is no forge called `{kind}`. Choose from: {kinds}.")
    return forge.model_copy(update={"kind": kind, "api_url": str(site)})


def repository_at(forge: ForgeSettings, remote_url: str) -> str | None:
    """The "OWNER/NAME" of a remote, unless it is plainly not on this forge."""
    remote, site = Remote.parse(remote_url), Remote.parse(forge.api_url)
    if not remote or not site:
        return None
    path = remote.path.removesuffix(".git")
    if remote.is_http:
        if not f"{remote}".startswith(f"{site}/"):
            return None
        path = path.removeprefix(site.path).lstrip("/")
    elif remote.host != site.host and _kind_at(remote.host):
        return None  # any other name may be an alias in ~/.ssh/config, or a host for ssh alone
    return path if _REPOSITORY.fullmatch(path) else None


def git_settings(project: Project, remote_url: str) -> dict[str, str] | None:
    """Git's settings for fetching from this remote and pushing to it with the forge's token.

    None if there is no token, or the remote is not an http(s) address on that forge. They hold
    the token, so they belong in the environment, and not among the arguments.
    """
    forge, remote = project.forge, Remote.parse(remote_url)
    if not (forge and forge.kind and remote and remote.is_http):
        return None
    if not repository_at(forge, remote_url):
        return None
    login = f"{forge_plugin(forge.kind).git_user}:{forge.token.get_secret_value()}"
    header = f"Authorization: Basic {base64.b64encode(login.encode()).decode()}"
    # By the whole address, which wins over the owner's settings for a host, and which no longer
    # matches if `insteadOf` leads elsewhere. After a redirect, git would send the header on.
    return {f"http.{remote}.extraHeader": header, f"http.{remote}.followRedirects": "false"}


def _typed_site(typed: str) -> Remote:
    """People give the API's own address as often as the site's."""
    site = Remote.parse(typed)
    if not site or not site.is_http:
        raise misconfigured(f"should be an address that starts with https://, {_EXAMPLE}.")
    if re.search(r"[@?#\s]", typed):
        raise misconfigured(f"should be the forge's address alone, {_EXAMPLE}.")
    bare = site.host.removeprefix("api.")
    if _kind_at(bare):
        return replace(site, host=bare, path="")
    return replace(site, path=re.sub(r"(^|/)api(/v\d+)?$", "", site.path))


def _site_of_checkout(folder: Path) -> Remote:
    remotes = [remote for url in remote_urls(folder).values() if (remote := Remote.parse(url))]
    hosts = sorted({remote.host for remote in remotes})
    if len(hosts) != 1:
        found = f"has remotes on {' and '.join(hosts)}" if hosts else "has no remote on a forge"
        raise misconfigured(f"is missing, and {folder} {found}. Name the forge, {_EXAMPLE}.")
    if any(remote.scheme == "http" for remote in remotes):
        raise misconfigured(
            "is missing, and the remote is not encrypted. Name the forge's https:// address, "
            "or its http:// one if the token may travel in the clear."
        )
    return Remote("https", hosts[0], next((r.port for r in remotes if r.is_http), None), "")


def remote_urls(folder: Path) -> dict[str, str]:
    """Where the checkout fetches from, after `insteadOf`, by the remotes' names."""
    if not (git := remembered_program("git")):
        return {}
    try:
        listing = subprocess.run(
            [git, "-C", folder, "remote", "-v"], capture_output=True, timeout=30, check=False
        ).stdout.decode(errors="replace")
    except (OSError, subprocess.TimeoutExpired):
        return {}
    return dict(re.findall(r"^(\S+)\t(.*) \(fetch\)", listing, re.MULTILINE))


def _kind_at(host: str) -> str | None:
    for name in forge_names():
        if any(fnmatchcase(host, pattern) for pattern in forge_plugin(name).hosts):
            return name
    return None
