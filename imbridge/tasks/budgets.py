"""Daily budgets. They are checked between turns, so the last turn of a day can overrun."""

from imbridge.common.values import Member
from imbridge.config.live import LiveConfig
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.store.usage import Spending, Spent
from imbridge.text.amounts import dollars, tokens


class Budgets:
    """Refuses work once a person or a project has spent the day's budget."""

    def __init__(self, config: LiveConfig, spending: Spending) -> None:
        self._config = config
        self._spending = spending

    def require(self, member: Member, project_name: str) -> None:
        config, spending = self._config.now, self._spending
        limits, project = config.limits, config.projects[project_name]
        if met := _met(spending.by_person(member.id), limits.daily_cost_usd, limits.daily_tokens):
            raise Problem(
                phrase(
                    "{person} has used up today's budget of {budget}. It starts again at midnight.",
                    person=member,
                    budget=met,
                )
            )
        if met := _met(
            spending.by_project(project_name), project.daily_cost_usd, project.daily_tokens
        ):
            raise Problem(
                phrase(
                    "Project `{project}` has used up today's budget of {budget}. "
                    "It starts again at midnight.",
                    project=project_name,
                    budget=met,
                )
            )


def _met(spent: Spent, cost_usd: float | None, most_tokens: int | None) -> Phrase | str | None:
    if cost_usd and spent.cost_usd >= cost_usd:
        return dollars(cost_usd)
    if most_tokens and spent.tokens >= most_tokens:
        return tokens(most_tokens)
    return None
