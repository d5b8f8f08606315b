"""Where the owner's package managers look, without the credentials that they use there.

A private package's name must not be asked of the public registry, where anyone could own it.
"""

import re
from collections.abc import Mapping

_VARIABLES = re.compile(
    r"(PIP|UV)_(EXTRA_)?INDEX_URL|UV_(DEFAULT_)?INDEX|(PIP|UV)_FIND_LINKS|PIP_NO_INDEX"
    r"|(npm_config|NPM_CONFIG)_(?i:registry)|COREPACK_NPM_REGISTRY|GO(PROXY|PRIVATE|NOSUMDB)"
)
_NPM_SETTINGS = re.compile(
    r"\s*((@[\w.~-]+:)?registry|cafile|strict-ssl|cache|prefix|store-dir|nodedir|node-linker"
    r"|ignore-scripts|legacy-peer-deps|save-exact|save-prefix|engine-strict|fund|audit"
    r"|update-notifier|min-release-age|minimum-release-age|omit-lockfile-registry-resolved)\s*="
)
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/\s]*@")
_LOGIN = re.compile(r"(?i)\s*[\w.-]*(token|password|secret|auth|key|credential)[\w.-]*\s*[=:]")


def registry_variables(environ: Mapping[str, str]) -> dict[str, str]:
    named = ((name, value) for name, value in environ.items() if _VARIABLES.fullmatch(name))
    return {name: _LOGIN_IN_URL.sub("", value) for name, value in named}


def public_settings(text: str) -> str:
    """Of pip, uv, Poetry, Cargo or Go."""
    lines = (line for line in text.splitlines() if not _LOGIN.match(line))
    return "".join(f"{_LOGIN_IN_URL.sub('', line)}\n" for line in lines)


def public_npmrc(text: str) -> str:
    lines = filter(_NPM_SETTINGS.match, text.splitlines())
    return "".join(f"{_LOGIN_IN_URL.sub('', line)}\n" for line in lines)
