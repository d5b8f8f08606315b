"""What kind of place a resolved path is."""

import os
import posixpath
import re
from enum import Enum, auto

from imbridge.paths import CREDENTIAL_STORES
from imbridge.policy.scope import Scope, is_within
from imbridge.policy.secret_files import any_of


class Zone(Enum):
    WORKSPACE = auto()
    ATTACHMENTS = auto()
    OUTSIDE = auto()
    CREDENTIALS = auto()
    BRIDGE = auto()


_SYSTEM_CREDENTIALS = re.compile(
    r"/etc/(g?shadow-?|master\.passwd|krb5\.keytab|ssh/ssh_host_\w+_key|ssl/private(/.*)?)"
    r"|/proc/(kcore|.*/(environ|mem)|[^/]+/root(/.*)?)"
    r"|(/var)?/run/(secrets|credentials)(/.*)?"
    r"|/(root|home/[^/]+|users/[^/]+)/("
    + "|".join(re.escape(store) for store in CREDENTIAL_STORES)
    + ")(/.*)?",
    re.IGNORECASE | re.DOTALL,
)
SYSTEM_STORES = ("/etc/shadow", "/etc/gshadow", "/etc/ssl/private", "/run/secrets")
_DISKS = re.compile(
    r"/dev/((sd|hd|vd|xvd)[a-z]+\d*|(nvme|mmcblk|md|dm-|r?disk)\d.*|(mapper|disk)/.+|k?mem|port)"
    r"|/proc/sysrq-trigger"
)
_ACCOUNT_TABLES = re.compile(r"/etc/(passwd|group|sudoers(\.d/.+)?)")
_SYSTEM_FOLDERS = re.compile(
    r"/(bin|boot|dev|etc|home|lib\w*|opt|proc|root|sbin|srv|sys|usr|var|Users|System|Library"
    r"|Applications|usr/(s?bin|lib\w*|local|share)|var/lib|(home|Users)/[^/]+)?"
)

# Tools run these, or take commands from them, without anybody asking for that.
_SELF_RUNNING = any_of("""
    .git .gitconfig .gitattributes .gitmodules .githooks .hg .svn .jj
    .husky .pre-commit-config.y*ml lefthook*.y*ml .lefthook* .lintstagedrc*
    .gitlab-ci.y*ml .gitlab .circleci .buildkite .travis.yml .drone.yml .woodpecker* .ci jenkinsfile
    azure-pipelines.y*ml bitbucket-pipelines.yml cloudbuild.y*ml .gitea .forgejo .appveyor.yml
    appveyor.yml .readthedocs.y*ml
    .claude .claude.json .mcp.json .codex .agents .gemini .qwen .opencode opencode.json* .cursor
    .windsurf .continue .aider* .imbridge
    .vscode *.code-workspace .idea .zed .devcontainer .devcontainer.json .gitpod.yml .exrc .vimrc
    .nvim.lua .nvimrc .dir-locals.el .gdbinit .lldbinit .pdbrc .rprofile .irbrc
    .envrc .direnv mise.toml .mise.toml .mise mise.local.toml .tool-versions
    .profile .bashrc .bash_* .zshrc .zshenv .zprofile .zlogin .zlogout .tmux.conf .config .local
    .cargo .mvn .yarn .yarnrc* .pnpmfile.cjs .pnp.* bunfig.toml .ripgreprc .curlrc .wgetrc .jq
    launchagents sitecustomize.py usercustomize.py *.pth site-packages .venv venv node_modules
""")
_GITHUB_RUNS = re.compile(r"(^|/)\.github(/(workflows|actions|hooks|scripts)(/|$)|/dependabot)")


def runs_by_itself(relative_path: str) -> bool:
    parts = relative_path.casefold().split("/")
    # A file named HEAD can turn its folder into a repository, with a configuration of its own.
    return (
        any(_SELF_RUNNING.match(part) for part in parts)
        or bool(_GITHUB_RUNS.search("/".join(parts)))
        or posixpath.basename(relative_path) == "HEAD"
    )


def is_disk(path: str) -> bool:
    return bool(_DISKS.fullmatch(path))


def is_account_table(path: str) -> bool:
    return bool(_ACCOUNT_TABLES.fullmatch(path))


class Places:
    def __init__(self, scope: Scope) -> None:
        # In a copy, code could have put a link in the place of the project's folder.
        self.workspace = str(scope.workspace) if scope.copy else os.path.realpath(scope.workspace)
        self.top = str(scope.copy or self.workspace)
        self._mount = mount = scope.mount
        on_path = map(os.path.realpath, scope.program_folders)
        self._program_folders = {mount.on_disk(folder) if mount else folder for folder in on_path}
        self.home = os.path.realpath(scope.account_home)
        self._open = {os.path.realpath(path): Zone.ATTACHMENTS for path in scope.readable}
        self._open[self.top] = Zone.OUTSIDE
        self._open[self.workspace] = Zone.WORKSPACE
        closed = {f"{self.home}/{store}": Zone.CREDENTIALS for store in CREDENTIAL_STORES}
        closed |= {str(path): Zone.CREDENTIALS for path in scope.moved_stores}
        # Where a bridge with the usual settings keeps its files, even if this one does not.
        closed |= {f"{self.home}/{f}/imbridge": Zone.BRIDGE for f in (".config", ".local/state")}
        closed |= {str(path): Zone.BRIDGE for path in scope.own_files}
        closed |= {os.path.realpath(path): zone for path, zone in closed.items()}
        if mount:
            closed |= {mount.on_disk(path): zone for path, zone in closed.items()}
        self.closed_paths = tuple(closed)
        self._closed = {path.casefold(): zone for path, zone in closed.items()}

    def zone(self, path: str) -> Zone:
        at = path
        while True:
            if zone := self._closed.get(at.casefold()) or self._open.get(at):
                return zone
            if at == (at := posixpath.dirname(at)):
                return Zone.CREDENTIALS if _SYSTEM_CREDENTIALS.fullmatch(path) else Zone.OUTSIDE

    def is_closed(self, path: str) -> bool:
        return self.zone(path) in (Zone.CREDENTIALS, Zone.BRIDGE)

    def is_on_path(self, path: str) -> bool:
        """A file here would run in place of the program whose name it has."""
        return posixpath.dirname(path) in self._program_folders

    def is_vital(self, path: str) -> bool:
        """Losing this folder takes the system or the account with it."""
        is_system = path != self.workspace and bool(_SYSTEM_FOLDERS.fullmatch(path))
        return is_system or is_within(self.home, path)

    def name(self, path: str) -> str:
        """Relative to the workspace, if inside it."""
        if is_within(path, self.workspace):
            return path[len(self.workspace) :].lstrip("/") or "."
        return self._mount.in_sandbox(path) if self._mount else path
