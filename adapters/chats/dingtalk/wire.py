"""JSON to and from DingTalk."""

import json

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic.alias_generators import to_camel


class Wire(BaseModel):
    """DingTalk adds fields freely, and sends null for some that it has no value for."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        frozen=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: object) -> object:
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data


def compact_json(value: object) -> str:
    """Limits are in bytes, and escaping would double the size of Chinese text."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
