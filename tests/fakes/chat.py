"""What the stand-in of every real platform offers to tests, beyond `FakePlatform`."""

from abc import abstractmethod

from imbridge.testing.platform import DEADLINE, FakePlatform, Posted, Sent

__all__ = ["DEADLINE", "FakeChat", "Posted", "Sent"]


class FakeChat(FakePlatform):
    """Use as `async with`. Serves on a free loopback port and enforces the platform's limits."""

    other_room: str
    second_approver: str

    @abstractmethod
    async def __aenter__(self): ...

    @abstractmethod
    async def __aexit__(self, *error): ...

    @abstractmethod
    def user(self, number: int) -> str:
        """The id of one more person, for tests that need a crowd."""

    @abstractmethod
    async def mention(self, user, text, *, room=None, follows=None, file=None, age=0) -> Sent:
        """Mention the bot in a group.

        `follows` is a `Sent` or `Posted` to continue: in its thread on Slack, elsewhere as a reply.
        `file` is (name, bytes). `age` is how many seconds ago the message was written.
        """

    @abstractmethod
    async def direct(self, user, text, *, file=None) -> Sent: ...

    @abstractmethod
    def fail(self, fault: str, times: int = 1) -> None:
        """Spoil the next posts, edits or uploads.

        "throttle": the platform's 429, for a second. "error": a 502. "refuse": the bot is not in
        the room. "drop": the request takes effect, but its connection is cut before the reply.
        """

    @abstractmethod
    async def cut(self) -> None:
        """Break the connection over which events arrive."""
