"""Where the bridge keeps its files, and which of the account's files no agent may touch."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import platformdirs

# Logins, keys, settings that may hold keys, and what was said to each agent.
# An adapter reads its agent's settings outside the sandbox, and hands its login back in.
_AGENT_STORES = {
    ".claude": """.credentials.json .claude.json .claude.json.backup .config.json backups
        settings.json settings.local.json history.jsonl projects file-history paste-cache
        shell-snapshots session-env sessions debug todos plans ide""",
    ".codex": """auth.json .credentials.json .env config.toml secrets history.jsonl sessions
        archived_sessions shell_snapshots memories log""",
    ".gemini": """oauth_creds.json gemini-credentials.json mcp-oauth-tokens.json
        mcp-oauth-tokens-v2.json a2a-oauth-tokens.json .env settings.json tmp history""",
    ".qwen": """oauth_creds.json mcp-oauth-tokens.json mcp-oauth-tokens-v2.json .env settings.json
        tmp history projects debug""",
    ".local/share/opencode": """auth.json mcp-auth.json opencode.db opencode.db-wal storage snapshot
        tool-output log""",
    ".local/state/opencode": "prompt-history.jsonl",
    ".config/opencode": "opencode.json opencode.jsonc config.json",
}
# People type keys and passwords at prompts.
_HISTORIES = (
    *(".bash_history", ".zsh_history", ".zhistory", ".histfile", ".sh_history", ".ash_history"),
    *(".history", ".local/share/fish/fish_history", ".local/share/atuin", ".python_history"),
    *(".ipython/profile_default/history.sqlite", ".node_repl_history", ".irb_history"),
    *(".psql_history", ".mysql_history", ".sqlite_history", ".rediscli_history", ".dbshell"),
)
CREDENTIAL_STORES = (
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".oci",
    ".docker/config.json",
    ".netrc",
    ".git-credentials",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".my.cnf",
    ".vault-token",
    ".password-store",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".m2/settings.xml",
    ".terraform.d/credentials.tfrc.json",
    ".cache/huggingface/token",
    ".config/git/credentials",
    ".config/gh",
    ".config/glab-cli",
    ".config/gcloud",
    ".config/op",
    ".config/rclone",
    ".config/sops",
    ".config/google-chrome",
    ".config/chromium",
    ".mozilla",
    ".local/share/keyrings",
    ".local/share/kwalletd",
    ".local/share/python_keyring",
    "Library/Keychains",
    *_HISTORIES,
    *(f"{folder}/{name}" for folder, names in _AGENT_STORES.items() for name in names.split()),
    ".claude.json",
    ".claude.json.backup",
)
"""Relative to the account's home folder."""

# Each variable, and the usual place of the file or folder that it names.
_MOVED_BY = {
    "CLAUDE_CONFIG_DIR": ".claude",
    "CLAUDE_SECURESTORAGE_CONFIG_DIR": ".claude",
    "CODEX_HOME": ".codex",
    "GEMINI_CLI_HOME": ".",
    "QWEN_HOME": ".qwen",
    "OPENCODE_CONFIG_DIR": ".config/opencode",
    "OPENCODE_CONFIG": ".config/opencode/opencode.json",
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "XDG_CACHE_HOME": ".cache",
    "CARGO_HOME": ".cargo",
    "DOCKER_CONFIG": ".docker",
    "HF_HOME": ".cache/huggingface",
    "ZDOTDIR": ".",
    "HISTFILE": ".bash_history",
    "GNUPGHOME": ".gnupg",
    "KUBECONFIG": ".kube",
    "AWS_SHARED_CREDENTIALS_FILE": ".aws",
    "AZURE_CONFIG_DIR": ".azure",
    "CLOUDSDK_CONFIG": ".config/gcloud",
    "GH_CONFIG_DIR": ".config/gh",
    "GLAB_CONFIG_DIR": ".config/glab-cli",
    "NETRC": ".netrc",
    "PGPASSFILE": ".pgpass",
    "PASSWORD_STORE_DIR": ".password-store",
}

_LONGEST_SOCKET_PATH = 100


def moved_credential_stores(environ: Mapping[str, str]) -> tuple[Path, ...]:
    """Where variables such as CODEX_HOME put the stores. Some may not exist."""
    account = Path(environ.get("HOME") or Path.home())
    moved: list[Path] = []
    for variable, usual in _MOVED_BY.items():
        stores = [Path(store) for store in CREDENTIAL_STORES if Path(store).is_relative_to(usual)]
        for value in environ.get(variable, "").split(os.pathsep):
            if value.startswith(("/", "~/")):
                place = account / value.removeprefix("~/")
                moved += (place / store.relative_to(usual) for store in stores)
    # `HISTFILE=/dev/null` is how a history is switched off.
    return tuple(
        path
        for path in dict.fromkeys(moved)
        if not (account.is_relative_to(path) or path.is_relative_to("/dev") or path == Path("/tmp"))
    )


@dataclass(frozen=True, slots=True)
class Home:
    config_file: Path
    state: Path

    @classmethod
    def locate(cls, config_file: Path | None = None) -> "Home":
        if chosen := os.environ.get("IMBRIDGE_HOME"):
            config = state = Path(chosen).expanduser()
        else:
            config = platformdirs.user_config_path("imbridge")
            state = platformdirs.user_state_path("imbridge")
        return cls((config_file or config / "config.toml").expanduser().absolute(), state.resolve())

    @property
    def env_file(self) -> Path:
        return self.config_file.with_name(".env")

    @property
    def database(self) -> Path:
        return self.state / "state.db"

    @property
    def audit_log(self) -> Path:
        return self.state / "audit.jsonl"

    @property
    def control_socket(self) -> Path:
        return self.state / "control.sock"

    @property
    def tasks(self) -> Path:
        return self.state / "tasks"

    @property
    def outbox(self) -> Path:
        return self.state / "outbox"

    def session_lock(self, task_id: str) -> Path:
        """Held by whoever has the task's agent running: the bridge, or `imbridge attach`."""
        return self.tasks / task_id / "session.lock"

    @property
    def own_files(self) -> tuple[Path, ...]:
        """Denied to every agent, apart from its own task's folder. Some may not exist."""
        usual = (
            platformdirs.user_config_path("imbridge"),
            platformdirs.user_state_path("imbridge"),
        )
        return tuple(p.resolve() for p in (self.state, self.config_file, self.env_file, *usual))

    def create(self) -> None:
        self.state.mkdir(mode=0o700, parents=True, exist_ok=True)


@contextmanager
def socket_address(path: Path) -> Iterator[str]:
    """An address to bind or connect to now, for a unix socket in a folder of any depth."""
    if len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH:
        yield str(path)
        return
    folder = os.open(path.parent, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)
