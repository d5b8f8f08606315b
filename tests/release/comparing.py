"""Compare a description of today's surface with the release's. Additions pass."""


def differences(then, now, where=""):
    """A list may gain items: under "order" only at its end, and under "required" not at all."""
    if isinstance(then, dict) and isinstance(now, dict):
        return [
            found
            for key, value in then.items()
            for found in (
                differences(value, now[key], f"{where}/{key}")
                if key in now
                else [f"{where}/{key} is missing"]
            )
        ]
    if not (isinstance(then, list) and isinstance(now, list)):
        holds = then == now
    elif where.endswith("/order"):
        holds = now[: len(then)] == then
    elif where.endswith("/required"):
        holds = all(item in then for item in now)
    else:
        holds = all(item in now for item in then)
    return [] if holds else [f"{where} was {then!r}, and is {now!r}"]
