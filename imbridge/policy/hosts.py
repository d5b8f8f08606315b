"""The hosts that URLs and remote paths name."""

import re

from imbridge.ports.risk import UNRESOLVED

_HOST = r"([a-z\d_](?:[a-z\d_.-]{0,252})|\[[\da-f:.]+\])"
_ADDRESS = re.compile(
    rf"(?:[a-z][a-z\d+]*://)?(?:[\w.%+:-]*@)?{_HOST}(?::\d*)?(?:[/?#].*)?", re.I | re.A | re.S
)
_REMOTE_PATH = re.compile(rf"(?:[\w.+-]+@)?{_HOST}:(?!//)[^@]*", re.I | re.A)
_SCHEMES = r"https?|ftps?|ssh|git|wss?|sftp|rsync|postgres(?:ql)?|mysql|rediss?|mongodb(?:\+srv)?"
_URL = re.compile(rf"""\b(?:{_SCHEMES})://[^\s'"<>)]+""", re.I)
_MOST_HOSTS = 50


def host_of(address: str) -> str:
    """UNRESOLVED where programs could disagree, as over `https://a\\@b` or `https://%61`."""
    match = _ADDRESS.fullmatch(address)
    return match[1].casefold().rstrip(".").strip("[]") if match else UNRESOLVED


def remote_host(word: str) -> str | None:
    """The host of a URL or of `user@host:path`, if the word is either."""
    if "://" in word:
        return host_of(word)
    match = _REMOTE_PATH.fullmatch(word)
    return match[1].casefold().rstrip(".") if match else None


def hosts_in(text: str) -> list[str]:
    hosts = list(dict.fromkeys(map(host_of, _URL.findall(text))))
    return hosts if len(hosts) <= _MOST_HOSTS else [UNRESOLVED]
