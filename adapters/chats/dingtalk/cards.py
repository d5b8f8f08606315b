"""Send and update cards, with a template or as A2UI components, and read their clicks."""

import secrets

from pydantic import Json, JsonValue

from adapters.chats.dingtalk.api import Api, Rejected
from adapters.chats.dingtalk.inbound import OUTSIDER
from adapters.chats.dingtalk.render import Outgoing
from adapters.chats.dingtalk.settings import DingTalkSettings
from adapters.chats.dingtalk.wire import Wire
from adapters.chats.shared.wire import compact_json
from imbridge.ports.chat import MessageRef, Person, Refused

_CATALOG = "https://dingtalk.com/card/a2ui/catalogs/public/catalog.json"
_SURFACE = "imbridge"


class _Delivery(Wire):
    success: bool = False
    error_msg: str = "no reason given"
    carrier_id: str = ""


class _Deliveries(Wire):
    deliver_results: tuple[_Delivery, ...] = ()


class _CardReply(Wire):
    result: _Deliveries = _Deliveries()


class _UpdateReply(Wire):
    success: bool = True


class Cards:
    """Sends and updates the bot's cards, each in the style in which it was rendered."""

    def __init__(self, api: Api, settings: DingTalkSettings) -> None:
        self._api = api
        self._settings = settings

    async def send(self, ref: MessageRef, card: Outgoing) -> str:
        """Returns the id of the message that carries the card."""
        direct = ref.place.direct
        space, model = ("IM_ROBOT", "imRobot") if direct else ("IM_GROUP", "imGroup")
        delivery: dict[str, object] = {"robotCode": self._settings.client_id}
        if direct:
            delivery["spaceType"] = space
        elif card.mentions:
            delivery["atUserIds"] = card.mentions
        if card.components:
            path, space = "/v1.0/card/ai/instances/createAndDeliver", space.lower()
            content = _new_a2ui(card)
        else:
            path = "/v1.0/card/instances/createAndDeliver"
            content = {
                "cardTemplateId": self._settings.card_template_id,
                "cardData": {"cardParamMap": card.fields},
            }
        request = content | {
            "outTrackId": ref.id,
            "callbackType": "STREAM",
            "userIdType": 1,
            "openSpaceId": f"dtv1.card//{space}.{ref.place.room}",
            f"{model}OpenSpaceModel": {"supportForward": False},
            f"{model}OpenDeliverModel": delivery,
        }
        try:
            reply = await self._api.call("POST", path, request, _CardReply)
        except Rejected as error:
            if error.code == "param.cardAlreadyExist":  # an earlier try got through
                return ref.id
            raise
        result = next(iter(reply.result.deliver_results), _Delivery())
        if not result.success:
            raise Refused(f"DingTalk did not deliver the card: {result.error_msg}")
        return result.carrier_id or ref.id

    async def update(self, card_id: str, card: Outgoing) -> None:
        update: dict[str, object] = {"outTrackId": card_id}
        if card.components:
            path = "/v1.0/card/ai/instances/update"
            update["outUpdateId"] = secrets.token_hex(16)  # repeating an update is harmless
            update |= {"flowStatus": _flow_status(card), "a2uiMessages": [_components(card)]}
        else:
            path = "/v1.0/card/instances"
            update["cardData"] = {"cardParamMap": card.fields}
            update["cardUpdateOptions"] = {"updateCardDataByKey": True}
        if not (await self._api.call("PUT", path, update, _UpdateReply)).success:
            raise Refused("DingTalk did not update the card")


def _new_a2ui(card: Outgoing) -> dict[str, object]:
    return {
        "protocolVersion": "1.0",
        "flowStatus": _flow_status(card),
        "summary": card.fields["title"],
        "a2uiMessages": [_a2ui("createSurface", catalogId=_CATALOG), _components(card)],
        # Without this, a finished card shows a placeholder.
        "a2uiAnnotations": [{"surfaceId": _SURFACE, "componentId": "text", "type": "artifact"}],
    }


def _components(card: Outgoing) -> str:
    return _a2ui("updateComponents", components=card.components)


def _a2ui(kind: str, **fields: object) -> str:
    return compact_json({"version": "v1.0", kind: {"surfaceId": _SURFACE, **fields}})


def _flow_status(card: Outgoing) -> str:
    return "CONFIRMING" if card.is_open else "FINISH"


class CardClick(Wire):
    """The callback for a press of a card's button."""

    user_id: str
    corp_id: str = ""
    out_track_id: str | None = None
    content: Json[JsonValue]

    @property
    def token(self) -> str:
        """The shared template sends a button's id as the action; other cards, as a parameter."""
        match _find("token", self.content) or _find("actionIds", self.content):
            case str(token) | [str(token), *_]:
                return token
        return ""

    def sender(self, *, is_colleague: bool, name: str) -> Person:
        if is_colleague:
            return Person(self.user_id, name)
        return Person(f"{self.corp_id}/{self.user_id}", doubt=OUTSIDER)


def _find(key: str, data: JsonValue) -> JsonValue:
    """At any depth: DingTalk does not document where an A2UI button's context arrives."""
    if not isinstance(data, dict):
        return None
    return data.get(key) or next(filter(None, (_find(key, each) for each in data.values())), None)
