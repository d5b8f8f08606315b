"""A project on one runner: the bridge's table and the runner's, with the stricter one winning."""

from dataclasses import asdict, dataclass
from typing import get_args

from pydantic import SecretStr, ValidationError

from imbridge.common.codes import unique_id
from imbridge.common.errors import misconfigured
from imbridge.config.model import ForgeSettings, Level, Project, Rule
from imbridge.fleet.link.protocol import OfferedProject
from imbridge.plugins import forge_names

_LEAST_POLL_SECONDS = 0.1  # since the bridge does the polling


@dataclass(frozen=True, slots=True)
class Terms:
    """One project of a runner's offer, once it has been checked."""

    offered: OfferedProject
    rules: tuple[Rule, ...]
    forge: (
        ForgeSettings | None
    )  # its token is a stand-in, new with each offer as the real one may be

    @classmethod
    def of(cls, offered: OfferedProject) -> "Terms":
        if offered.forge and offered.forge.kind not in forge_names():
            raise misconfigured(f"The bridge has no adapter for the forge {offered.forge.kind}.")
        try:
            rules = tuple(Rule.model_validate(asdict(rule)) for rule in offered.rules)
            forge = None
            if offered.forge:
                poll = {"poll_seconds": max(offered.forge.poll_seconds, _LEAST_POLL_SECONDS)}
                forge = ForgeSettings(token=SecretStr(unique_id()), **asdict(offered.forge) | poll)
        except ValidationError as error:
            raise misconfigured(f"The bridge cannot read project {offered.name}: {error}") from None
        return cls(offered, rules, forge)

    def has_agent(self, agent: str) -> bool:
        return any(name == agent for name, _ in self.offered.agents)

    def applied_to(self, project: Project) -> Project:
        return project.model_copy(
            update={
                "level": min(project.level, self.offered.level, key=get_args(Level).index),
                "rules": tuple(map(self._at_home, (*project.rules, *self.rules))),
                "check": self.offered.check,
                "base": self.offered.base,
                "forge": self.forge,
            }
        )

    def _at_home(self, rule: Rule) -> Rule:
        first, slash, rest = (rule.path or "").partition("/")
        path = f"{self.offered.home}{slash}{rest}"
        return rule.model_copy(update={"path": path}) if first == "~" else rule


def withdrawn(project: Project) -> Project:
    """For a turn whose runner has stopped offering its project."""
    nothing = {"level": "read-only", "rules": (Rule(action="deny", tool="*"),), "forge": None}
    return project.model_copy(update=nothing)
