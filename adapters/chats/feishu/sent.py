"""What the bot remembers of its messages and threads, so as to spend no call on asking."""

from adapters.chats.shared.recent import Recent


class Sent:
    """The core knows a thread by its first message, and Feishu by an id of its own."""

    def __init__(self) -> None:
        self.times = Recent[float]()  # of the bot's messages, by id
        self.roots = Recent[str]()  # by the thread's id
        self.thread_ids = Recent[str]()  # by the first message's

    def note_thread(self, thread_id: str, root: str) -> None:
        self.roots[thread_id] = root
        self.thread_ids[root] = thread_id
