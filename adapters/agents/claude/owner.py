"""What carries over from the owner's own Claude Code: how to reach a model, never what may run."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from imbridge.ports.phrase import Problem, phrase

PROVIDER_VARIABLES = (
    "ANTHROPIC_*",
    "API_TIMEOUT_MS",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_PROFILE",
    "AWS_REGION",
    "CLAUDE_CODE_CLIENT_CERT",
    "CLAUDE_CODE_CLIENT_KEY*",
    "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "CLAUDE_CODE_MAX_OUTPUT_TOKENS",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_SKIP_*_AUTH",
    "CLAUDE_CODE_SUBAGENT_MODEL",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_VERTEX",
    "CLOUD_ML_REGION",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_PROMPT_CACHING",
    "DISABLE_TELEMETRY",
    "MAX_THINKING_TOKENS",
    "NODE_EXTRA_CA_CERTS",
    "VERTEX_REGION_*",
)
INHERITED = (*PROVIDER_VARIABLES, "CLAUDE_CONFIG_DIR")

_CARRIED_VARIABLES = (*PROVIDER_VARIABLES, "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
_INSTEAD_OF_LOGIN = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_VERTEX",
)
_CARRIED_SETTINGS = ("apiKeyHelper", "model")
_CARRIED_ACCOUNT = ("oauthAccount", "primaryApiKey", "userID")


@dataclass(frozen=True, slots=True)
class Owner:
    """What carries over from the owner's own Claude Code."""

    folder: Path
    env: Mapping[str, str]
    settings: Mapping[str, str]
    account: Mapping[str, object]
    mcp_servers: Mapping[str, object]

    @classmethod
    def read(cls, env: Mapping[str, str]) -> "Owner":
        folder = config_folder(env)
        settings = read_object(folder / "settings.json")
        beside = folder if env.get("CLAUDE_CONFIG_DIR") else folder.parent
        state = read_object(beside / ".claude.json")
        return cls(
            folder,
            env={
                name: value if isinstance(value, str) else json.dumps(value)
                for name, value in _table(settings, "env").items()
                if any(fnmatchcase(name, pattern) for pattern in _CARRIED_VARIABLES)
            },
            settings={
                k: settings[k] for k in _CARRIED_SETTINGS if isinstance(settings.get(k), str)
            },
            account={key: state[key] for key in _CARRIED_ACCOUNT if key in state},
            mcp_servers=_table(state, "mcpServers"),
        )

    @property
    def login(self) -> Path:
        return self.folder / ".credentials.json"

    def variables(self, given: Mapping[str, str]) -> dict[str, str]:
        """What the bridge's own environment and configuration leave open."""
        return {
            **{name: value for name, value in self.env.items() if name not in given},
            # The login stays where the owner's terminal keeps it; empty means the usual place.
            "CLAUDE_SECURESTORAGE_CONFIG_DIR": given.get("CLAUDE_CONFIG_DIR", ""),
        }

    def uses_login(self, given: Mapping[str, str]) -> bool:
        env = {**self.env, **given}
        chosen = (env.get(name, "").lower() not in ("", "0", "false") for name in _INSTEAD_OF_LOGIN)
        return not any(chosen) and "apiKeyHelper" not in self.settings

    def servers(self, names: tuple[str, ...]) -> dict[str, object]:
        for name in names:
            if name not in self.mcp_servers:
                raise Problem(
                    phrase(
                        "`mcp_servers` names {name}, but Claude Code has no such server. "
                        "Add it with `claude mcp add --scope user`.",
                        name=name,
                    )
                )
        return {name: self.mcp_servers[name] for name in names}


def home_folder(env: Mapping[str, str]) -> Path:
    return Path(env["HOME"]) if env.get("HOME") else Path.home()


def config_folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or home_folder(env) / ".claude")


def read_object(path: Path) -> dict[str, Any]:
    """A broken file is an error: ignoring it could send the code to another model provider."""
    try:
        content = json.loads(path.read_bytes().strip() or b"{}")
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise Problem(
            phrase("Claude Code's file {path} cannot be read: {error}", path=path, error=error)
        ) from error
    if not isinstance(content, dict):
        raise Problem(phrase("Claude Code's file {path} is not a JSON object.", path=path))
    return content


def _table(content: dict[str, Any], key: str) -> dict[str, Any]:
    value = content.get(key)
    return value if isinstance(value, dict) else {}
