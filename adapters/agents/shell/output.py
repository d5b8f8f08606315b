"""A command's output, kept within bounds."""

from adapters.agents.screen import plain_text

KEPT_BYTES = 100_000
"""Of the start of the output, and again of its end."""


class Output:
    def __init__(self) -> None:
        self._kept = bytearray()
        self._cut = 0

    @property
    def full(self) -> bool:
        return len(self._kept) >= KEPT_BYTES

    def add(self, chunk: bytes) -> None:
        self._kept += chunk
        if (excess := len(self._kept) - 2 * KEPT_BYTES) > 0:
            del self._kept[KEPT_BYTES : KEPT_BYTES + excess]
            self._cut += excess

    def text(self) -> str:
        kept = self._kept
        if self._cut:
            gap = f"\n[… {self._cut:,} bytes cut …]\n".encode()
            kept = kept[:KEPT_BYTES] + gap + kept[KEPT_BYTES:]
        return plain_text(kept.decode(errors="replace")).strip("\n")
