"""Make the bot, and try its credentials on the platform."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

import click

from imbridge.common.errors import Misconfigured, misconfigured
from imbridge.common.paths import Home
from imbridge.config.editing import ConfigFile
from imbridge.config.error_list import ErrorList
from imbridge.config.load import chat_name_mistake
from imbridge.config.secrets import secret_fields, secrets_of
from imbridge.config.sources import read_variables
from imbridge.config.spelling import did_you_mean
from imbridge.config.tables import TableReader
from imbridge.doctor.chats import examine_chat
from imbridge.doctor.report import DoctorReport
from imbridge.plugins import chat_names, chat_plugin
from imbridge.ports.phrase import Problem, phrase
from imbridge.ports.settings import ChatSettings
from imbridge.text.masking import Masker
from imbridge.wizard.dialogue import Dialogue


@dataclass(frozen=True, slots=True)
class Bot:
    """A bot whose settings `init` has collected."""

    name: str  # as people see it
    values: dict[str, object]  # the keys to write, as they were given
    settings: ChatSettings


def variable_for(chat: str, key: str) -> str:
    return f"IMBRIDGE_CHATS__{chat}__{key}".upper().replace("-", "_")


def ask_chat(dialogue: Dialogue, given: str | None) -> str:
    if given and given.lower() in chat_names() and chat_plugin(given.lower()).guide:
        return given.lower()
    names = [name for name in chat_names() if chat_plugin(name).guide]
    if given:
        raise misconfigured(f"`init` can set up these chats: {', '.join(names)}.")
    return dialogue.choose("Chat", "--chat", names, None)


def name_chat(
    dialogue: Dialogue, document: ConfigFile, chat: str | None, name: str | None
) -> tuple[str, str]:
    """The name of the table to write, and its adapter. `chat` may be a table that is there."""
    adapters = {
        each.lower(): str(document.values("chats", each).get("adapter", each)).strip().lower()
        for each in document.names("chats")
    }
    chat, name = (chat or "").strip().lower(), (name or "").strip().lower()
    name = name or (chat if chat in adapters else "")
    adapter = ask_chat(dialogue, adapters.get(chat or name, chat))
    name = name or adapter
    if adapters.get(name, adapter) != adapter:
        raise misconfigured(f"`{name}` is a bot on {adapters[name]}. Choose another --name.")
    if mistake := chat_name_mistake(name, adapter):
        raise misconfigured(f"--name {name}: {mistake}")
    return name, adapter


class BotSetup:
    """Asks for a bot's settings, and tries them."""

    def __init__(
        self,
        dialogue: Dialogue,
        home: Home,
        chat: str,
        present: Mapping[str, object],
    ) -> None:
        """`present` is the chat's table so far."""
        self._dialogue = dialogue
        self._home = home
        self._masker = Masker(())
        self._chat = chat
        self._present = present
        self._plugin = chat_plugin(str(present.get("adapter", chat)).strip().lower())
        self._variables = read_variables(home)
        fields = self._plugin.settings.model_fields
        self._questions = {k: f.description or k for k, f in fields.items() if f.is_required()}

    def run(self, given: Mapping[str, str]) -> Bot:
        """Asks for whatever neither `given` nor a variable has, until the platform accepts it."""
        variables = {
            key: self._variables.get(variable_for(self._chat, key)) for key in self._questions
        }
        values: dict[str, object] = {k: v for k, v in variables.items() if v} | dict(given)
        self._check_keys(given)
        if self._dialogue.interactive and self._questions.keys() - values:
            for number, step in enumerate(self._plugin.guide, 1):
                click.echo(f"{number}. {step}")
            click.echo()
        while True:
            values |= {key: self._ask(key) for key in self._questions if key not in values}
            try:
                settings = self._validate(values)
                return Bot(self._try(settings), values, settings)
            except Misconfigured as fault:
                # Asking again cannot fix a variable, which would win over the file.
                if not self._dialogue.interactive or any(variables.values()):
                    raise
                click.echo(f"{fault} Try again, or press Ctrl-C to leave.")
            values = {key: value for key, value in values.items() if key not in self._questions}

    def _check_keys(self, given: Mapping[str, str]) -> None:
        known = self._plugin.settings.model_fields
        for key in given.keys() - known:
            raise click.UsageError(f"{self._chat} has no key `{key}`.{did_you_mean(key, known)}")

    def _ask(self, key: str) -> str:
        question = self._questions[key].rstrip(".")
        if key in secret_fields(self._plugin.settings):
            flag = f"the variable {variable_for(self._chat, key)}"
            answer = self._dialogue.ask(question, flag, secret=True)
        else:
            present = self._present.get(key)
            answer = self._dialogue.ask(question, f"--set {key}=VALUE", str(present or "") or None)
        return answer.strip("'\"")

    def _validate(self, values: dict[str, object]) -> ChatSettings:
        model = self._plugin.settings
        overrides = {
            key: value
            for key in model.model_fields
            if (value := self._variables.get(variable_for(self._chat, key)))
        }
        mistakes = ErrorList()
        reader = TableReader(self._home.config_file.parent, self._variables, mistakes)
        settings = reader.read(
            f"chats.{self._chat}", model, {**self._present, **overrides, **values}
        )
        if settings is None or list(mistakes):
            raise misconfigured("\n".join(mistakes))
        self._masker.add(secrets_of(settings))
        return settings

    def _try(self, settings: ChatSettings) -> str:
        """The bot's name. What else is wrong can be fixed now or later."""
        while True:
            examination = asyncio.run(examine_chat(self._chat, settings, self._home))
            if examination.refused:
                raise misconfigured(
                    self._masker.mask(f"{examination.findings[0].text.rstrip('.')}.")
                )
            report = DoctorReport(self._masker.mask)
            report.add(examination.findings)
            if examination.bot is None:
                if self._dialogue.interactive:
                    raise misconfigured("The credentials could not be checked.")
                raise Problem(phrase("The credentials could not be checked, so nothing was saved."))
            faults = report.failures + report.warnings
            if not faults or not self._dialogue.confirm("Mend that now, and check again?"):
                return examination.bot
