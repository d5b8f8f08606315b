"""A private `CODEX_HOME`: the owner's login and model, without their rules, hooks or servers."""

import json
import shutil
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from heapq import nlargest
from pathlib import Path

import tomlkit
from pydantic import BaseModel, ValidationError

from adapters.agents import homes, instructions
from adapters.agents.codex import features
from adapters.agents.codex.rpc import Json
from imbridge.ports.agent import Folders, PastSession

_CARRIED_OVER = (
    *("model", "model_*", "*_base_url", "oss_provider", "service_tier", "personality"),
    *("plan_mode_reasoning_effort", "forced_*", "analytics", "feedback", "developer_instructions"),
)
_PATH_SETTINGS = ("model_catalog_json", "model_instructions_file")
_OPENAI_URLS = ("https://api.openai.com", "https://chatgpt.com", "https://auth.openai.com")
_LOCAL_URLS = {"ollama": "http://localhost:11434", "lmstudio": "http://localhost:1234"}
_MOST_PAST_SESSIONS = 20
_MOST_TRANSCRIPTS_SEARCHED = 1000


class _Provider(BaseModel):
    base_url: str = ""
    env_key: str = ""
    env_http_headers: dict[str, str] = {}


class _Choice(BaseModel):
    """The keys that are read here, and not just passed on."""

    profile: str = ""
    profiles: dict[str, Json] = {}
    model_provider: str = "openai"
    model_providers: dict[str, _Provider] = {}


@dataclass(frozen=True, slots=True)
class Owner:
    """What carries over from the owner's own Codex."""

    folder: Path
    config: Json
    provider: _Provider

    @classmethod
    def read(cls, env: Mapping[str, str]) -> "Owner":
        folder = owners_home(env)
        file = folder / "config.toml"
        try:
            whole = tomllib.loads(homes.owners_text(file))
            choice = _Choice.model_validate(whole)
            whole |= choice.profiles.get(choice.profile, {})
            choice = _Choice.model_validate(whole)
        except tomllib.TOMLDecodeError as error:
            raise homes.unreadable(file, error) from error
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"]))
            raise homes.unreadable(file, f"{key}: {first['msg']}") from error
        config = {k: v for k, v in whole.items() if any(fnmatchcase(k, g) for g in _CARRIED_OVER)}
        for key in config.keys() & _PATH_SETTINGS:
            config[key] = str(folder / Path(str(config[key])).expanduser())
        return cls(folder, config, choice.model_providers.get(choice.model_provider, _Provider()))

    @property
    def key_variables(self) -> tuple[str, ...]:
        named = (self.provider.env_key, *self.provider.env_http_headers.values())
        return ("OPENAI_API_KEY", "CODEX_API_KEY", *filter(None, named))

    def model_urls(self, env: Mapping[str, str]) -> tuple[str, ...]:
        if self.provider.base_url:
            return (self.provider.base_url,)
        if url := _LOCAL_URLS.get(self.config.get("model_provider", "")):
            return (env.get("CODEX_OSS_BASE_URL", url),)
        moved = (self.config.get("openai_base_url"), self.config.get("chatgpt_base_url"))
        return (*_OPENAI_URLS, *filter(None, (*moved, env.get("OPENAI_BASE_URL"))))


def owners_home(env: Mapping[str, str]) -> Path:
    return homes.owners_folder(env, "CODEX_HOME", ".codex")


def gate_config(owner: Owner, folders: Folders) -> Json:
    """What `approvalPolicy: untrusted` needs beside it, for no call to go unasked."""
    # Left alone, Codex comes to trust the repository, and then obeys its rules and servers.
    return {
        "projects": {name: {"trust_level": "untrusted"} for name in homes.workspace_names(folders)},
        "features": dict.fromkeys(features.OFF, False),
        "skills": {"include_instructions": False, "bundled": {"enabled": False}},
        "agents": {"enabled": False},
        "web_search": "disabled",
        "notify": [],
        "allow_login_shell": False,
        "shell_environment_policy": {"exclude": [*owner.key_variables, "CODEX_HOME"]},
        "check_for_update_on_startup": False,
    }


def populate(home: Path, owner: Owner, folders: Folders, brief: str = "") -> tuple[Path, ...]:
    """Fill an empty home, and return the owner's login files that it links to."""
    config = owner.config | gate_config(owner, folders)
    config["tools"] = {"update_plan": {"enabled": True}}
    (home / "config.toml").write_text(tomlkit.dumps(config), encoding="utf-8")
    guidance = instructions.standing(
        owner.folder / "AGENTS.md", folders.workspace, ("AGENTS.override.md", "AGENTS.md")
    )
    # Unlike a thread's own instructions, this file is read again on resuming.
    (home / "AGENTS.md").write_text(f"{brief}\n\n{guidance}", encoding="utf-8")
    (home / "sessions").symlink_to(homes.lasting_folder(folders, "codex-sessions"))
    return homes.link_in(owner.folder, home, "auth.json")


def adopt(owner: Owner, folders: Folders, thread: str) -> None:
    """If the thread is from the owner's terminal, give the task a copy to continue."""
    for original in owner.folder.glob(f"sessions/*/*/*/rollout-*{thread}.jsonl"):
        copy = homes.lasting_folder(folders, "codex-sessions") / original.name
        # Creating it exclusively follows no link that a command may have left in its place.
        with suppress(FileExistsError), original.open("rb") as source, copy.open("xb") as target:
            shutil.copyfileobj(source, target)


def past_sessions(home: Path, folder: Path) -> list[PastSession]:
    found = []
    files = home.glob("sessions/*/*/*/rollout-*.jsonl")
    for file in nlargest(_MOST_TRANSCRIPTS_SEARCHED, files, key=lambda f: f.stat().st_mtime):
        records = _payloads(file)
        head = next(records, {})
        if head.get("cwd") == str(folder) and isinstance(head.get("source"), str) and "id" in head:
            title = next(filter(None, map(_typed_text, records)), "")
            found.append(
                PastSession(head["id"], " ".join(title.split())[:100], file.stat().st_mtime)
            )
        if len(found) == _MOST_PAST_SESSIONS:
            break
    return found


def _payloads(file: Path) -> Iterator[Json]:
    with file.open(encoding="utf-8", errors="replace") as lines:
        for line in lines:
            try:
                yield dict(json.loads(line)["payload"])
            except (ValueError, LookupError, TypeError):
                continue


def _typed_text(payload: Json) -> str:
    match payload:
        case {"type": "user_message", "message": str(text)}:
            return text
        case {"item": {"type": "UserMessage", "content": [{"text": str(text)}, *_]}}:
            return text
    return ""
