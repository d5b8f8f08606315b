"""Ways to read and to change a target's input."""

import json
from contextlib import suppress

NOISE = [
    *"'\"\\$`(){}[]<>|&;#~*_?!=-+/.,:@% \t\n\r\0\x1b09",
    *"é中：，！²٣ß\u0130\u202e\u2028\ud800🎉",
    *("$(", "<<", "..", "--", "```", "**", "](", "&#", "9" * 30),
]
_VALUES = [None, True, 0, -1, 1.5, 10**400, 1e308, float("nan"), "", "x", "\0", "\ud800", [], {}]


def as_text(data):
    """JSON can carry half of a surrogate pair, so text may hold one."""
    try:
        return data.decode(errors="surrogatepass")
    except UnicodeDecodeError:
        return data.decode(errors="replace")


def mutate_text(data, rng, others=()):
    text = as_text(data)
    for _ in range(rng.randint(1, 4)):
        at, other = rng.randint(0, len(text)), rng.choice(others or [text])
        part = other[rng.randint(0, len(other)) :][: rng.choice([2, 10, 200])]
        insert = rng.choice([rng.choice(NOISE), part, ""]) * rng.choice([1, 1, 1, 1, 2, 40])
        text = text[:at] + insert + text[at + rng.choice([0, 0, 1, 5, 100]) :]
    return text.encode(errors="surrogatepass")


def json_lines(*records):
    return "".join(f"{json.dumps(record)}\n" for record in records).encode()


def mutate_json_lines(data, rng):
    """Remove, repeat or replace one part, at any depth."""
    records = []
    for line in data.splitlines():
        with suppress(ValueError, RecursionError):
            records.append(json.loads(line))
    if not (places := list(_places(records))):
        return data
    holder, key = rng.choice(places)
    elsewhere, other = rng.choice(places)
    match rng.randrange(5):
        case 0:
            del holder[key]
        case 1 if isinstance(holder, list):
            holder.insert(rng.randint(0, len(holder)), holder[key])
        case 2:
            holder[key] = json.loads(json.dumps(elsewhere[other]))
        case _:
            value = rng.choice(_VALUES)
            holder[key] = rng.choice([value, value, [value], {"x": value}])
    return json_lines(*records)


def _places(value, depth=0):
    if isinstance(value, dict | list) and depth < 20:
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key], depth + 1)
