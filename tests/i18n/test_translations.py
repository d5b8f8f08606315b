"""Every sentence that can reach a chat has one translation, which keeps its values and its code."""

import ast
import re
import tomllib
from collections import Counter
from functools import cache
from string import Formatter
from typing import get_args

import pytest
from jinja2 import Environment, nodes

from imbridge.i18n import as_spans, as_text, catalog
from imbridge.ports.phrase import phrase
from imbridge.ports.settings import Language
from tests.inprocess.team import InProcessTeam
from tests.tools import ROOT

PACKAGES = ("imbridge", "adapters", "approvals_cards")
# These speak only to the owner's terminal, which is in English.
TERMINAL_ONLY = ("imbridge/cli/", "imbridge/config/", "imbridge/service/", "imbridge/wizard/")
DEFINITION = "imbridge/ports/phrase.py"

in_each_language = pytest.mark.parametrize("language", sorted({*get_args(Language)} - {"en"}))


@cache
def phrase_calls():
    """Each call that makes a `Phrase` for a chat, by its place in the source."""
    calls = []
    for path in sorted(path for package in PACKAGES for path in (ROOT / package).rglob("*.py")):
        name, source = path.relative_to(ROOT).as_posix(), path.read_text("utf-8")
        if "hrase(" in source and not name.startswith((*TERMINAL_ONLY, DEFINITION)):
            calls += (
                (f"{name}:{node.lineno}", node)
                for node in ast.walk(ast.parse(source))
                if isinstance(node, ast.Call) and last_name(node.func) in ("phrase", "Phrase")
            )
    for path in sorted((ROOT / "imbridge/console/templates").iterdir()):
        calls += (
            (f"{path.relative_to(ROOT).as_posix()}:{node.lineno}", as_python(node))
            for node in Environment().parse(path.read_text("utf-8")).find_all(nodes.Call)
            if getattr(node.node, "name", None) == "phrase"
        )
    return calls


def as_python(call):
    """A call in one of the console's templates."""
    template = ast.Constant(getattr(call.args[0], "value", None))
    return ast.Call(ast.Name("phrase"), [template], [ast.keyword(k.key, None) for k in call.kwargs])


def last_name(function):
    return getattr(function, "id", None) or getattr(function, "attr", None)


def template_of(call):
    return call.args[0].value if isinstance(call.args[0], ast.Constant) else None


def templates():
    return {template_of(call): place for place, call in phrase_calls() if template_of(call)}


def placeholders(template):
    return {name for _, name, _, _ in Formatter().parse(template) if name is not None}


def code_in(template):
    return template.count("`"), Counter(re.findall("`[^`]*`", template))


def words_in(template):
    return re.findall(r"[^\W\d]+", re.sub(r"`[^`]*`|\{\w+\}", " ", template))


def adapters_files(language):
    return (ROOT / "adapters").rglob(f"phrases.{language}.toml")


def assert_none(faults):
    """Pytest would shorten the list, which is the work to do."""
    listing = "\n".join(faults)
    if listing:
        pytest.fail(listing, pytrace=False)


def test_every_template_is_a_literal_that_is_given_its_values():
    def is_sound(call):
        template, given = template_of(call), {keyword.arg for keyword in call.keywords}
        return template and (None in given or given == placeholders(template))

    assert_none(place for place, call in phrase_calls() if not is_sound(call))


@in_each_language
def test_no_translation_is_missing(language):
    assert_none(
        f"{place}: {template!r}"
        for template, place in templates().items()
        if words_in(template) and template not in catalog(language)
    )


@in_each_language
def test_no_translation_is_unused(language):
    assert_none(map(repr, sorted(catalog(language).keys() - templates().keys())))


@in_each_language
def test_no_template_is_translated_in_two_files(language):
    parts = [*(ROOT / "imbridge/i18n" / language).iterdir(), *adapters_files(language)]
    counts = Counter(key for part in parts for key in tomllib.loads(part.read_text("utf-8")))
    assert_none(repr(template) for template, count in counts.items() if count > 1)


@in_each_language
def test_what_only_adapters_say_is_translated_in_their_folders(language):
    in_core = {template_of(call) for place, call in phrase_calls() if place.startswith("imbridge/")}
    for part in (ROOT / "imbridge/i18n" / language).iterdir():
        assert_none(map(repr, tomllib.loads(part.read_text("utf-8")).keys() - in_core))


@in_each_language
def test_a_translation_keeps_the_placeholders_and_the_code(language):
    assert_none(
        f"{english!r} = {translated!r}"
        for english, translated in catalog(language).items()
        if placeholders(english) != placeholders(translated)
        or code_in(english) != code_in(translated)
    )


async def test_chinese_help_gives_each_commands_chinese_word(tmp_path, monkeypatch):
    team = await InProcessTeam(tmp_path, monkeypatch).start()
    commands = team._bridge.commands.all
    await team.stop()

    def is_right(command):
        shown = re.findall("【(.*?)】", as_text(command.help, "zh"))
        return shown == [name for name in command.names if not name.isascii()][:1]

    assert_none(each.usage for each in commands if each.help and not is_right(each))


def test_a_phrase_inside_a_phrase_is_translated_and_a_value_stays_text():
    said = phrase("This call {reason}.", reason=phrase("deletes `{path}`", path="Deny`{path}"))
    assert as_text(said, "zh") == "此调用被拒绝：删除 `Deny`{path}`。"
    assert [span.text for span in as_spans(said, "zh") if span.code] == ["Deny`{path}"]
