"""The folders that package managers and compilers write to. A task gets its own view of each."""

import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Cache:
    """The cache folder of a package manager or compiler."""

    folder: Path
    # With no overlay these entries start empty, and the rest is read-only. None: all of them.
    written: tuple[str, ...] | None = None
    dependencies: tuple[str, ...] = ()  # entries that builds use in place, as others a `.venv`


_IN_USER_CACHE = (
    *("pip", "uv", "pypoetry", "pipenv", "pdm", "pre-commit", "go-build", "golangci-lint"),
    *("pnpm", "yarn", "node-gyp", "mise", "ccache", "sccache"),
)
_IN_CARGO_HOME = ("registry", "git", ".package-cache", ".package-cache-mutate", ".global-cache")
_IN_GRADLE_HOME = (
    *("caches", "wrapper", "daemon", "native", "workers", "notifications", "build-scan-data"),
    *(".tmp", "kotlin-profile"),
)
_GRADLES_DEPENDENCIES = ("caches/modules-2", "wrapper", "jdks")
MOVED_CACHES = (
    *("PIP_CACHE_DIR", "UV_CACHE_DIR", "POETRY_CACHE_DIR", "GOCACHE", "GOMODCACHE"),
    *("npm_config_cache", "NPM_CONFIG_CACHE", "MISE_CACHE_DIR", "MISE_STATE_DIR"),
)


def user_cache(environ: Mapping[str, str], account: Path) -> Path:
    return Path(environ.get("XDG_CACHE_HOME") or account / ".cache")


def caches(environ: Mapping[str, str], account: Path, project: Path) -> Iterator[Cache]:
    """Those that exist, and those that a tool at hand would make on its first run."""

    def at(variable: str, usual: Path) -> Path:
        return Path(environ.get(variable, "").partition(":")[0] or usual)

    def has(tool: str) -> bool:
        return bool(shutil.which(tool, path=environ.get("PATH"))) or (project / tool).exists()

    data = at("XDG_DATA_HOME", account / ".local/share")
    state = at("XDG_STATE_HOME", account / ".local/state")
    yield Cache(user_cache(environ, account), _IN_USER_CACHE)
    yield from (Cache(Path(environ[name])) for name in MOVED_CACHES if environ.get(name))
    cargo, gradle = (
        at("CARGO_HOME", account / ".cargo"),
        at("GRADLE_USER_HOME", account / ".gradle"),
    )
    pnpm, maven = at("PNPM_HOME", data / "pnpm"), ("repository", "wrapper")
    for cache, *signs in (
        (Cache(account / ".npm"), "npm", "package.json"),
        (Cache(pnpm, ("store", ".tools"), ("store",)), "pnpm", "pnpm-lock.yaml"),
        (Cache(state / "pnpm"), "pnpm", "pnpm-lock.yaml"),
        (Cache(at("GOPATH", account / "go") / "pkg", None, ("mod",)), "go", "go.mod"),
        (Cache(cargo, _IN_CARGO_HOME, ("registry", "git")), "cargo", "Cargo.toml"),
        (Cache(account / ".m2", maven, maven), "pom.xml"),
        (Cache(gradle, _IN_GRADLE_HOME, _GRADLES_DEPENDENCIES), "gradle", "gradlew"),
        (Cache(state / "mise", ("tracked-configs",)), "mise"),
    ):
        if cache.folder.is_dir() or any(map(has, signs)):
            yield cache
