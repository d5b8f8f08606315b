"""Debian 12 has Python 3.11.2, which is older than the one that the tests usually run on."""

import re
from importlib.metadata import distributions

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from tests.package import PACKAGES
from tests.tools import ROOT


def test_no_pattern_repeats_a_group_possessively():
    """Before 3.11.5, `(?:ab?c)*+` matches all of "aca". Write `(?>(?:ab?c)*)`."""
    possessive = re.compile(r"(?<!\\)\) *([*+?]|\{+[\d,]+\}+)\+")
    files = [file for name in PACKAGES for file in (ROOT / name).rglob("*.py")]
    assert [file for file in files if possessive.search(file.read_text())] == []


def test_each_pinned_package_can_be_installed():
    pins = re.findall(r"^(\S+)==(\S+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE)
    pinned = {(canonicalize_name(name), version) for name, version in pins}
    too_new = [
        each.name
        for each in distributions()
        if (canonicalize_name(each.name), each.version) in pinned
        and "3.11.2" not in SpecifierSet(each.metadata.get("Requires-Python", ""))
    ]
    assert too_new == []
