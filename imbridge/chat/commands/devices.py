"""Confirm a device that has signed in to the console, or sign it out."""

from imbridge.chat.command import ChatCommand, Reply, fold
from imbridge.chat.context import MessageContext
from imbridge.chat.devices import SignedInDevices
from imbridge.common.codes import CARD_CODE, TASK_ID
from imbridge.config.live import LiveConfig


class DeviceCommands:
    """`confirm` and `signout`. They are not in `help`, since the console says when to use them."""

    def __init__(self, config: LiveConfig, devices: SignedInDevices) -> None:
        self._config = config
        self._devices = devices

    def _confirm(self, context: MessageContext, code: str) -> Reply:
        return [self._devices.confirm(fold(code), context.member)]

    def _sign_out(self, context: MessageContext, device_id: str) -> Reply:
        return [self._devices.sign_out(fold(device_id), context.member)]

    def _has_console(self, *_: object) -> bool:
        return self._config.now.console is not None

    def commands(self) -> tuple[ChatCommand, ...]:
        return (
            ChatCommand(
                ("confirm", "确认"),
                "confirm CODE",
                None,
                self._confirm,
                takes=CARD_CODE,
                only_if=self._has_console,
            ),
            ChatCommand(
                ("signout",),
                "signout DEVICE",
                None,
                self._sign_out,
                takes=TASK_ID,
                only_if=self._has_console,
                urgent=True,
            ),
        )
