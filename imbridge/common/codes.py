"""Short random names that people type on a phone. None can be a word, or be misread."""

import secrets

_LETTERS = "bcdfghjkmnpqrstvwxz"
_DIGITS = "23456789"
_EITHER = _LETTERS + _DIGITS

TASK_ID = f"[{_DIGITS}][{_LETTERS}][{_EITHER}]{{3}}"
CARD_CODE = f"[{_LETTERS}]{{3}}[{_DIGITS}]{{3}}"
PAIRING_CODE = f"[{_EITHER}]{{4}}(?:-[{_EITHER}]{{4}}){{2}}"


def task_id() -> str:
    """Schedules have ids of this shape too."""
    return _pick(_DIGITS, 1) + _pick(_LETTERS, 1) + _pick(_EITHER, 3)


def card_code() -> str:
    return _pick(_LETTERS, 3) + _pick(_DIGITS, 3)


def pairing_code() -> str:
    return "-".join(_pick(_EITHER, 4) for _ in range(3))


def unique_id() -> str:
    """For what nobody types."""
    return secrets.token_hex(8)


def _pick(alphabet: str, count: int) -> str:
    return "".join(secrets.choice(alphabet) for _ in range(count))
