"""Daily budgets. They are checked between turns, so the last turn of a day can overrun."""

from imbridge.common.values import Member
from imbridge.ports.phrase import Phrase, Problem, phrase
from imbridge.store.usage import Spent
from imbridge.tasks.services import Services


def require_budget(services: Services, member: Member, project_name: str) -> None:
    config, spending = services.config.now, services.store.spending
    limits, project = config.limits, config.projects[project_name]
    if met := _met(spending.by_person(member.id), limits.daily_cost_usd, limits.daily_tokens):
        raise Problem(
            phrase(
                "{person} has used up today's budget of {budget}. It starts again at midnight.",
                person=member,
                budget=met,
            )
        )
    if met := _met(spending.by_project(project_name), project.daily_cost_usd, project.daily_tokens):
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


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:.2f}"


def tokens(count: int) -> Phrase:
    return phrase("{count} tokens", count=f"{count:,}")
