"""Which installed versions of an agent have been proved to hold the gate."""

import asyncio
import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import asdict, replace
from pathlib import Path
from weakref import WeakValueDictionary

from imbridge.common.paths import Home
from imbridge.config.model import Config, Project
from imbridge.plugins import plugin_of_agent
from imbridge.policy.credentials import credential_stores
from imbridge.ports.agent import Folders, Launch, Proof, Session, Traits, Trial
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.runner.launcher import LocalLauncher
from imbridge.runner.launcher_factory import create_launcher
from imbridge.runner.sandbox.probe import bubblewrap_for
from imbridge.runner.variables import PROXY_VARIABLES, passed_on
from imbridge.runner.workspace.files import delete
from imbridge.util.background import in_thread

_REVISION = 1  # raise it when a proof tries more, so that earlier results no longer count
_HANDSHAKES = 4  # as long as a proof may take: two starts, and some short turns
# A version manager's shim finds the program through these, which default to places in HOME.
_MANAGERS = {
    "VOLTA_HOME": ".volta",
    "ASDF_DATA_DIR": ".asdf",
    "NODENV_ROOT": ".nodenv",
    "MISE_DATA_DIR": ".local/share/mise",
    "MISE_CONFIG_DIR": ".config/mise",
}
_REPLACED = phrase("it was replaced by another version meanwhile")
_proving: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()


class Unproved(Problem):
    """The installed version failed the proof, or could not be put through it."""


def is_tested(version: str, traits: Traits) -> bool:
    """Also true of an agent that names no tested versions."""
    if not traits.tested_versions:
        return True
    oldest, newest = traits.tested_versions
    return _numbers(oldest) <= _numbers(version) <= _numbers(newest)


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]


class Proofs:
    """Those of one `[agents.NAME]`. The state folder keeps the latest for each program."""

    def __init__(self, name: str, project: Project, config: Config, home: Home) -> None:
        self._name = name
        self._project = project
        self._config = config
        self._home = home
        self._settings = settings = config.agents[name]
        self._plugin = plugin_of_agent(name, settings)
        self._agent = self._plugin.create(settings)
        self._traits = self._agent.traits

    @property
    def possible(self) -> bool:
        return self._plugin.prove is not None

    async def start(
        self, launch: Launch, tell: Callable[[Phrase], None], *, thorough: bool = False
    ) -> Session:
        """A session of a version that is tested or proved. No other is ever sent a message.

        With `thorough`, a tested version is proved too, and a proof that failed is repeated.
        """
        latest = await self.latest()
        session = await self._start(launch, latest)
        version = session.version
        proof = latest if latest and latest.version == version else None
        trusted = is_tested(version, self._traits) and not proof
        if not self.possible or (proof and not proof.fault) or (trusted and not thorough):
            return session
        await session.close()
        if not (proof or thorough):
            tell(
                phrase(
                    "{agent} {version} is new here, so its gate is tested first.",
                    agent=self._name,
                    version=version,
                )
            )
        try:
            proof = await self._of(version, retry=thorough)
        except Unproved as unfinished:
            if not trusted:
                raise
            tell(unfinished.reason)
        if proof:
            self._require_passed(proof)
        session = await self._start(launch, proof)
        if session.version != version:
            await session.close()
            raise self._unfinished(_REPLACED)
        return session

    async def _start(self, launch: Launch, proof: Proof | None) -> Session:
        launch = replace(launch, unknown_tools=proof.unknown_tools) if proof else launch
        seconds = self._config.limits.handshake_seconds
        try:
            async with asyncio.timeout(seconds):
                return await self._agent.start(launch)
        except TimeoutError:
            raise Problem(
                phrase(
                    "{agent} did not start within {seconds} s.",
                    agent=self._name,
                    seconds=f"{seconds:g}",
                )
            ) from None

    async def _of(self, version: str, *, retry: bool) -> Proof:
        """Tasks that start together share one proof. With `retry`, one that failed is repeated."""
        async with _proving.setdefault(await asyncio.to_thread(self._file), asyncio.Lock()):
            proof = await self.latest()
            if not proof or proof.version != version or (retry and proof.fault):
                proof = await self.prove()
        if proof.version != version:
            raise self._unfinished(_REPLACED)
        return proof

    async def prove(self) -> Proof:
        """Raises `Problem`, and keeps nothing, if there was no result either way."""
        assert self._plugin.prove
        seconds = _HANDSHAKES * self._config.limits.handshake_seconds
        try:
            async with AsyncExitStack() as stack, asyncio.timeout(seconds):
                proof = await self._plugin.prove(self._settings, await self._trial(stack))
            await in_thread(self._save, proof)
        except TimeoutError:
            late = phrase("it took more than {seconds} s", seconds=f"{seconds:g}")
            raise self._unfinished(late) from None
        except Problem as problem:
            raise self._unfinished(problem.reason) from problem
        except OSError as error:
            raise self._unfinished(error) from error
        return proof

    def _require_passed(self, proof: Proof) -> None:
        if proof.fault:
            raise Unproved(
                phrase(
                    "{agent} {version} is refused, because it failed the test of the gate: "
                    "{fault}. The owner can install version {tested}, or update imbridge and run "
                    "`imbridge doctor`.",
                    agent=self._name,
                    version=proof.version,
                    fault=proof.fault,
                    tested=(self._traits.tested_versions or ("?",))[-1],
                )
            )

    async def latest(self) -> Proof | None:
        """It may be of a version that has since been replaced."""
        return await asyncio.to_thread(self._load) if self.possible else None

    def _unfinished(self, reason: object) -> Unproved:
        return Unproved(
            phrase(
                "The gate could not be tested with this version of {agent}: {reason}",
                agent=self._name,
                reason=reason,
            )
        )

    @property
    def _path_variable(self) -> str:
        return self._settings.env.get("PATH") or os.environ.get("PATH", os.defpath)

    def _file(self) -> Path:
        program, *arguments = self._settings.command or (self._traits.binary or "",)
        found = os.path.realpath(shutil.which(program, path=self._path_variable) or program)
        adapter = self._settings.adapter or self._name
        key = json.dumps([_REVISION, self._traits.tested_versions, found, arguments])
        digest = hashlib.sha256(key.encode()).hexdigest()[:16]
        return self._home.state / "proofs" / f"{adapter}-{digest}.json"

    def _load(self) -> Proof | None:
        try:
            saved = json.loads(self._file().read_bytes())
            return Proof(saved["version"], saved["fault"], tuple(saved["unknown_tools"]))
        except (OSError, ValueError, LookupError, TypeError):
            return None

    def _save(self, proof: Proof) -> None:
        file = self._file()
        self._home.create()
        file.parent.mkdir(exist_ok=True)
        draft = file.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps(asdict(proof)))
        draft.replace(file)

    async def _trial(self, stack: AsyncExitStack) -> Trial:
        scratch = Path(tempfile.mkdtemp(prefix="imbridge-proof-")).resolve()
        stack.push_async_callback(in_thread, delete, scratch)
        account, *own = (scratch / name for name in ("home", "workspace", "state", "settings"))
        for folder in (account, *own):
            folder.mkdir()
        folders, owners = Folders(*own), self._project
        # The owner's own sandbox command may have no way to a model on loopback.
        project = Project(
            path=folders.workspace,
            sandbox="off" if owners.sandbox == "off" else "auto",
            sandbox_read=owners.sandbox_read,
        )
        if await asyncio.to_thread(bubblewrap_for, project):
            project = project.model_copy(update={"allow_hosts": ()})
        logins = [Path.home() / name for name in credential_stores()]

        def launcher(env: Mapping[str, str]) -> LocalLauncher:
            launcher = create_launcher(
                project,
                folders,
                self._config,
                self._home,
                env,
                also_hidden=logins,
                environ=self._variables(account),
            )
            stack.push_async_callback(launcher.close)
            return launcher

        return Trial(account, folders, launcher)

    def _variables(self, account: Path) -> dict[str, str]:
        """Enough to find the program, and nothing that leads to a login or away from loopback."""
        managers = {name: Path.home() / place for name, place in _MANAGERS.items()}
        kept = {
            name: value
            for name, value in passed_on(os.environ, ()).items()
            if not name.startswith("XDG_") and name.upper() not in PROXY_VARIABLES
        }
        installed = {name: str(folder) for name, folder in managers.items() if folder.is_dir()}
        return installed | kept | {"HOME": str(account), "PATH": self._path_variable}
