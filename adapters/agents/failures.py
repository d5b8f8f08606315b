"""What a model's error means for the people in the chat, and what they can do next."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus

from imbridge.ports.phrase import Phrase, phrase

_LONGEST_ERROR = 600

# Agents pass on little but the provider's text, and each provider has its own words.
_STATUS = re.compile(r"(?:status|code|error)\W{1,4}([45]\d\d)\b", re.IGNORECASE)
_LOGIN = re.compile(
    r"(invalid|incorrect|missing|expired|wrong).{0,20}(api.?key|token\b(?! count)|credential)"
    r"|(api.?key|access token).{0,30}(invalid|not valid|expired|revoked|missing)"
    r"|unauthori[sz]ed|authenticat|(log|sign) in again",
    re.IGNORECASE,
)
_QUOTA = re.compile(
    r"rate.?limit|usage limit|quota|too many requests|credit balance|insufficient balance",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(
    r"context.(length|window|size|limit)|(prompt|input|request) (is )?too (long|large)"
    r"|input token count|range of input length",
    re.IGNORECASE,
)
_PICTURE = re.compile(r"\bimage|\bvision\b|multi.?modal", re.IGNORECASE)
_OUTPUT_LIMIT = re.compile(r"reason: max_output_tokens|output token maximum", re.IGNORECASE)
_NO_MODEL = re.compile(r"model.{0,80}(not found|not exist)|unknown model", re.IGNORECASE)
_NO_CONNECTION = re.compile(
    r"connect|fetch failed|error sending request|timed out|ENOTFOUND", re.IGNORECASE
)
_TROUBLE = re.compile(r"overloaded|high demand|unavailable|server error", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Failure:
    """Why a turn failed, with the next step."""

    reason: Phrase
    of_login: bool = False
    refused_picture: str = ""  # the provider's words, if that was the cause


def model_failure(agent: str, error: str, status: int | None = None) -> Failure:
    """`status` is that of the model's HTTP response, if the agent reports it apart."""
    error = error.strip()[: 10 * _LONGEST_ERROR]
    if status is None and (found := _STATUS.search(error)):
        status = int(found[1])
    said = _message(error)[:_LONGEST_ERROR]
    if status == HTTPStatus.TOO_MANY_REQUESTS or _QUOTA.search(said):
        return Failure(
            phrase(
                "The model's rate or usage limit was reached. Try again later. It said: {error}",
                error=said,
            )
        )
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN) or _LOGIN.search(said):
        reason = phrase(
            "The model provider refused {agent}'s login or key. The owner needs to renew it, and "
            "to run `imbridge reload` if the bridge's configuration holds it. Then ask again. "
            "It said: {error}",
            agent=agent,
            error=said,
        )
        return Failure(reason, of_login=True)
    return _of_the_conversation(said) or Failure(_about_the_model(agent, said, status))


def picture_taken_back(failure: Failure) -> Phrase:
    """For an adapter that has taken the refused message out of the agent's history."""
    return phrase(
        "The model refused a picture, so that message was taken out of the conversation. Send it "
        "again without the picture, or say `model` to choose one that takes pictures. "
        "It said: {error}",
        error=failure.refused_picture,
    )


def output_limit() -> Failure:
    return Failure(
        phrase("The answer was cut off at the model's output limit. Say `go on` for the rest.")
    )


def _of_the_conversation(error: str) -> Failure | None:
    if _OUTPUT_LIMIT.search(error):
        return output_limit()
    if _TOO_LONG.search(error):
        reason = phrase(
            "The conversation is too long for the model. Say `new` to start a new task. "
            "It said: {error}",
            error=error,
        )
        return Failure(reason)
    if _PICTURE.search(error):
        reason = phrase(
            "The model refused a picture, and may refuse every later message of this task. Say "
            "`new` to start again without it, or `model` to choose one that takes pictures. "
            "It said: {error}",
            error=error,
        )
        return Failure(reason, refused_picture=error)
    return None


def _about_the_model(agent: str, error: str, status: int | None) -> Phrase:
    if status == HTTPStatus.NOT_FOUND or _NO_MODEL.search(error):
        return phrase(
            "The provider does not offer this model. Say `model` to choose another, or ask the "
            "owner to check its name. It said: {error}",
            error=error,
        )
    if (status or 0) >= HTTPStatus.INTERNAL_SERVER_ERROR or _TROUBLE.search(error):
        return phrase(
            "The model provider is having trouble. Try again shortly. It said: {error}", error=error
        )
    if _NO_CONNECTION.search(error):
        return phrase(
            "{agent} cannot reach its model. Try again shortly. If this lasts, the owner can run "
            "`imbridge doctor`. It reported an error: {error}",
            agent=agent,
            error=error,
        )
    return phrase(
        "{agent} could not finish. Try again, and if it fails in the same way, say `new` to start "
        "a new task. It reported an error: {error}",
        agent=agent,
        error=error,
    )


def _message(error: str) -> str:
    """The sentence inside a provider's JSON, if that is what the agent passed on."""
    before, brace, rest = error.partition("{")
    with suppress(ValueError, RecursionError):
        match json.loads(brace + rest):
            case {"error": {"message": str(text)}} | {"error": str(text)} | {"message": str(text)}:
                return before + text
    return error
