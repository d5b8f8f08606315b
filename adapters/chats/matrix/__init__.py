"""Matrix, through the client-server API, as an ordinary account."""

from importlib.util import find_spec

from adapters.chats.matrix.settings import MatrixSettings
from imbridge.ports.chat import Chat, ChatPlugin
from imbridge.ports.phrase import Problem, phrase

__all__ = ["MatrixSettings", "plugin"]


def _create(settings: MatrixSettings) -> Chat:
    if find_spec("nio") is None:
        raise Problem(phrase("Matrix needs an extra package. Install `imbridge[matrix]`."))
    from adapters.chats.matrix.chat import MatrixChat

    return MatrixChat(settings)


plugin = ChatPlugin(
    MatrixSettings,
    _create,
    guide=(
        "Register an account for the bot on your homeserver. Do not use your own.",
        "Get its access token: curl https://HOMESERVER/_matrix/client/v3/login -d "
        """'{"type": "m.login.password", "identifier": {"type": "m.id.user", "user": "BOT"}, """
        """"password": "PASSWORD"}'""",
        "Invite the bot to a room. It joins once imbridge runs, if the invitation is from a sender "
        "or an approver.",
        "In an encrypted room, write from a device that you have verified in your client.",
    ),
)
