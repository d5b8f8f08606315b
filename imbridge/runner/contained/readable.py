"""What a contained task may read of the machine: the system, and the owner's toolchains."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from imbridge.runner.sandbox.layout import named_paths

# Not /run, /srv or the rest of /var, where servers keep their data and their sockets.
SYSTEM = tuple(
    map(
        Path,
        """/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /snap /gnu/store /nix/store
        /nix/var/nix/profiles /run/current-system /run/opengl-driver /var/cache/fontconfig
        /var/lib/ca-certificates /var/lib/dpkg /var/lib/gems /var/lib/ghc /var/lib/texmf
        /home/linuxbrew/.linuxbrew""".split(),  # noqa: SIM905
    )
)
_IN_ACCOUNT = """
    .pyenv .rbenv .nodenv .goenv .jenv .asdf .nvm .fnm .volta .sdkman .rustup .ghcup .jdks
    .local/share/mise .local/share/fnm .local/share/uv/python .local/share/gem/ruby .gem/ruby
    .config/mise .local/state/mise/trusted-configs .config/git/ignore .config/git/attributes
    .cache/node/corepack .cache/ms-playwright .cache/puppeteer .cache/Cypress
"""
_VERSION_FILES = ".tool-versions .python-version .nvmrc .node-version .ruby-version"
_VARIABLES = """
    PYENV_ROOT RBENV_ROOT NODENV_ROOT GOENV_ROOT ASDF_DIR ASDF_DATA_DIR NVM_DIR FNM_DIR VOLTA_HOME
    SDKMAN_DIR RUSTUP_HOME JAVA_HOME MAVEN_HOME GOROOT GEM_HOME GEM_PATH COREPACK_HOME
    MISE_DATA_DIR MISE_CONFIG_DIR MISE_GLOBAL_CONFIG_FILE UV_PYTHON_INSTALL_DIR
    SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE
    CURL_CA_BUNDLE GIT_SSL_CAINFO PIP_CERT
"""
_MOVED_BY = {
    ".cache/": "XDG_CACHE_HOME",
    ".config/": "XDG_CONFIG_HOME",
    ".local/share/": "XDG_DATA_HOME",
    ".local/state/": "XDG_STATE_HOME",
}
# A folder with one of these is a program's own: a virtual environment, a JDK, Go, Homebrew.
_MARKS = ("pyvenv.cfg", "conda-meta", "lib/jvm.cfg", "pkg/tool", "Cellar")
_BESIDE_BIN = ("bin", "lib", "lib64", "libexec", "include")


def in_account(name: str, account: Path, environ: Mapping[str, str]) -> Path:
    for usual, variable in _MOVED_BY.items():
        if name.startswith(usual) and environ.get(variable):
            return Path(environ[variable], name.removeprefix(usual))
    return account / name


def toolchains(account: Path, project: Path, environ: Mapping[str, str]) -> Iterator[Path]:
    yield from (in_account(name, account, environ) for name in _IN_ACCOUNT.split())
    yield from (up / name for up in (account, *project.parents) for name in _VERSION_FILES.split())
    yield from named_paths(environ, _VARIABLES.split())
    for folder in named_paths(environ, ("PATH",)):
        if not folder.is_relative_to("/usr") and not Path(os.path.realpath(folder)).match("/usr/*"):
            yield folder
            yield from _around(Path(os.path.realpath(folder)), account)
            with suppress(OSError):
                for link in filter(Path.is_symlink, folder.iterdir()):
                    yield from installation(link, account)


def installation(program: Path, account: Path) -> Iterator[Path]:
    """A program, and what it loads. Never the whole folder that it happens to lie in."""
    real = Path(os.path.realpath(program))
    yield from [folder for folder in real.parents if folder.name == "node_modules"][-1:]
    yield from _around(real.parent, account)
    yield program


def narrow(paths: Iterable[Path], account: Path) -> list[Path]:
    """Those that exist, and would not show the whole home folder."""
    home = account.resolve()
    found = (path for path in dict.fromkeys(paths) if os.path.exists(path))  # noqa: PTH110
    return [path for path in found if not home.is_relative_to(path.resolve())]


def _around(folder: Path, account: Path) -> Iterator[Path]:
    prefix = folder.parent
    if folder.name != "bin":
        return
    if prefix in (account.resolve(), account.resolve() / ".local"):
        yield from (prefix / name for name in _BESIDE_BIN)
    elif any(os.path.exists(prefix / mark) for mark in _MARKS):  # noqa: PTH110
        yield prefix
        if (python := folder / "python").resolve().parent != folder:
            yield from installation(python, account)
    else:
        yield from (prefix / name for name in (*_BESIDE_BIN, "share"))
