"""Which of the owner's variables a program gets."""

from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase

from imbridge.runner.sandbox.caches import MOVED_CACHES
from imbridge.runner.sandbox.registries import registry_variables

PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")

_ALLOWED = frozenset(
    {
        *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ"),
        *("LANG", "LANGUAGE", "TERM", "COLORTERM"),
        *("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME"),
        *PROXY_VARIABLES,
        *(name.lower() for name in PROXY_VARIABLES),
        *("SSL_CERT_FILE", "SSL_CERT_DIR", "NIX_SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"),
        *("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT"),
        *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"),
        *("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"),
        # These say where the tools on PATH keep the rest of themselves.
        *("VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "NVM_DIR", "JAVA_HOME"),
        *("GOROOT", "GOPATH", "CARGO_HOME", "RUSTUP_HOME", "GRADLE_USER_HOME", "MAVEN_HOME"),
        *("PNPM_HOME", "COREPACK_HOME", "VOLTA_HOME", "FNM_DIR", "NVM_BIN", "BUN_INSTALL"),
        *("ASDF_DIR", "ASDF_DATA_DIR", "SDKMAN_DIR", "RBENV_ROOT", "NODENV_ROOT", "GOENV_ROOT"),
        *("MISE_DATA_DIR", "MISE_CONFIG_DIR", "MISE_GLOBAL_CONFIG_FILE", "GEM_HOME", "GEM_PATH"),
        *("UV_PYTHON_INSTALL_DIR", "UV_PROJECT_ENVIRONMENT", "POETRY_VIRTUALENVS_PATH"),
        *MOVED_CACHES,
        # These choose among the versions that are installed.
        *("PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION", "GOENV_VERSION", "UV_PYTHON"),
        *("RUSTUP_TOOLCHAIN", "GOTOOLCHAIN", "CONDA_DEFAULT_ENV", "POETRY_VIRTUALENVS_IN_PROJECT"),
        *("MISE_ENV", "MISE_TRUSTED_CONFIG_PATHS"),
    }
)
_SET_BY_SHELLS = frozenset({"PWD", "OLDPWD", "SHLVL", "HOSTNAME"})


def passed_on(environ: Mapping[str, str], globs: Iterable[str]) -> dict[str, str]:
    patterns = ("LC_*", "ASDF_*_VERSION", "MISE_*_VERSION", *globs)
    return registry_variables(environ) | {
        name: value
        for name, value in environ.items()
        if name in _ALLOWED or any(fnmatchcase(name, pattern) for pattern in patterns)
    }


def kept_back(environ: Mapping[str, str], given: Mapping[str, str]) -> set[str]:
    return environ.keys() - given.keys() - _SET_BY_SHELLS


def without(secrets: Collection[str], variables: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in variables.items()
        if not any(secret and secret in value for secret in secrets)
    }
