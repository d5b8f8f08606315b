"""JSON from DingTalk."""

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel

from adapters.chats.shared import wire


class Wire(wire.Wire):
    """DingTalk's names are in camel case."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)
