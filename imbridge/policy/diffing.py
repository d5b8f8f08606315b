"""Which lines differ between two versions of a file, in bounded time."""

from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher
from typing import NamedTuple

_MOST_LINES_FOR_DIFFLIB = 1500  # its diffs read best, but it is quadratic at best
_MOST_STEPS = 2_000_000


class Hunk(NamedTuple):
    """One run of changed lines in a diff, with its context."""

    header: str
    lines: list[str]  # each starts with " ", "-" or "+"


def hunks(old: Sequence[str], new: Sequence[str], context: int) -> Iterator[Hunk]:
    is_small = max(len(old), len(new)) <= _MOST_LINES_FOR_DIFFLIB
    matcher = SequenceMatcher(None, old, new) if is_small else _LongMatcher(old, new)
    for group in matcher.get_grouped_opcodes(context):
        lines = []
        for tag, i, j, k, m in group:
            lines += [(" " if tag == "equal" else "-") + line for line in old[i:j]]
            lines += ["+" + line for line in new[k:m] if tag != "equal"]
        before, after = _span(group[0][1], group[-1][2]), _span(group[0][3], group[-1][4])
        yield Hunk(f"@@ -{before} +{after} @@", lines)


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


class _LongMatcher(SequenceMatcher[str]):
    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        super().__init__()
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        old, new = self._old, self._new
        # A line that only one side has cannot match, and most changed lines are such.
        shared = set(old).intersection(new)
        left, right = ([n for n, line in enumerate(s) if line in shared] for s in (old, new))
        blocks: list[Match] = []
        for x, y in _common([old[n] for n in left], [new[n] for n in right]):
            i, k = left[x], right[y]
            if blocks and (last := blocks[-1]).a + last.size == i and last.b + last.size == k:
                blocks[-1] = Match(last.a, last.b, last.size + 1)
            else:
                blocks.append(Match(i, k, 1))
        return [*blocks, Match(len(old), len(new), 0)]


class _Run(NamedTuple):
    start: int
    end: int
    diagonal: int
    before: "_Run | None"


def _common(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The places of equal lines, by Myers's algorithm. Past the limit, those found so far."""
    furthest = {1: _Run(0, 0, 1, None)}
    steps = 0
    for edits in range(len(old) + len(new) + 1):
        for diagonal in range(-edits, edits + 1, 2):
            below, above = furthest.get(diagonal - 1), furthest.get(diagonal + 1)
            if above and (not below or below.end < above.end):
                before, start = above, above.end
            else:
                before = furthest[diagonal - 1]
                start = before.end + 1
            x = start
            while x < len(old) and x - diagonal < len(new) and old[x] == new[x - diagonal]:
                x += 1
            run = furthest[diagonal] = _Run(start, x, diagonal, before)
            steps += 4 + x - start
            if x >= len(old) and x - diagonal >= len(new):
                return _places(run)
        if steps > _MOST_STEPS:
            break
    return _places(max(furthest.values(), key=lambda run: 2 * run.end - run.diagonal))


def _places(run: _Run | None) -> list[tuple[int, int]]:
    places: list[tuple[int, int]] = []
    while run:
        places += ((x, x - run.diagonal) for x in reversed(range(run.start, run.end)))
        run = run.before
    return places[::-1]
