"""Arguments and results as MessagePack, checked against the annotations of their method."""

import hashlib
import inspect
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from dataclasses import fields, is_dataclass
from functools import cache
from string import Formatter
from typing import Any, get_args, get_origin, get_type_hints

import msgpack
from pydantic import TypeAdapter

from imbridge.ports.agent import Usage
from imbridge.ports.phrase import Phrase
from imbridge.text.masking import OwnSecrets

Method = Callable[..., Any]

_CLASS = ""  # the key under which a map names its dataclass
_TEXT = "surrogatepass"  # for file names that are not UTF-8
_LONGEST_PHRASE = 2**24  # characters; nested templates could repeat their values without end
_DEEPEST_PHRASE = 20
_LARGEST_NUMBER = 2**53  # so that SQLite can add some up


class Malformed(Exception):
    """The other end has sent what the protocol does not allow."""


class Codec:
    """Knows the dataclasses that some methods take and return, and builds no others."""

    def __init__(self, methods: Iterable[Method], failure: type) -> None:
        self._methods = tuple(methods)
        self._classes: dict[str, type] = {}
        self._learn(failure)
        for method in self._methods:
            for hint in get_type_hints(method).values():
                self._learn(hint)

    def digest(self) -> str:
        """Differs once a method, a parameter, a field or a choice of values does."""
        shapes = [(m.__qualname__, _shape(m)) for m in self._methods]
        shapes += ((name, _shape(kind)) for name, kind in self._classes.items())
        return hashlib.sha256(repr(sorted(shapes)).encode()).hexdigest()[:12]

    def decode(self, data: bytes) -> Any:
        try:
            return _unpack(data, self._built)
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise Malformed(f"{type(error).__name__}: {str(error)[:500]}") from None

    def _learn(self, hint: Any) -> None:
        if not (isinstance(hint, type) and is_dataclass(hint)):
            for part in get_args(hint):
                self._learn(part)
        elif hint.__name__ not in self._classes:
            self._classes[hint.__name__] = hint
            for part in get_type_hints(hint).values():
                self._learn(part)
        else:
            assert self._classes[hint.__name__] is hint, f"two classes are called {hint.__name__}"

    def _built(self, given: dict[str, Any]) -> object:
        """Every map comes here, so none can become a phrase without being checked."""
        kind = self._classes[given.pop(_CLASS)]
        value = _adapter(kind).validate_python(given)
        numbers = (getattr(value, name) for name in _field_names(kind))
        least = 0 if isinstance(value, Usage) else -_LARGEST_NUMBER  # or it would lift a budget
        if not all(least <= n <= _LARGEST_NUMBER for n in numbers if isinstance(n, int | float)):
            raise ValueError("a number is out of range")
        if isinstance(value, Phrase):
            _length(value)
        return value


def encode(value: object) -> bytes:
    return bytes(msgpack.packb(value, default=_as_map, unicode_errors=_TEXT))


def without_secrets(data: bytes, masker: OwnSecrets) -> bytes:
    """What `encode` gave, with each string masked."""

    def masked(value: object) -> object:
        match value:
            case str():
                return masker.mask(value)
            case bytes():
                return masker.mask_bytes(value)
            case tuple():
                return [*map(masked, value)]
            case dict():
                return {key: each if key == _CLASS else masked(each) for key, each in value.items()}
        return value

    return encode(masked(_unpack(data))) if masker.has_own_secret(data) else data


def arguments_of(method: Method, *args: object, **kwargs: object) -> list[object]:
    bound = _signature(method).bind(None, *args, **kwargs)
    bound.apply_defaults()
    return [*bound.arguments.values()][1:]


def checked_arguments(method: Method, values: object) -> dict[str, object]:
    names, hints = [*_signature(method).parameters][1:], _hints(method)
    if not isinstance(values, tuple) or len(values) != len(names):
        raise Malformed(f"{method.__qualname__} takes {len(names)} arguments")
    return {name: _checked(hints[name], each) for name, each in zip(names, values, strict=True)}


def checked_result(method: Method, value: object) -> Any:
    """Or one item, if the method yields."""
    hint = _hints(method)["return"]
    return _checked(get_args(hint)[0] if get_origin(hint) is AsyncGenerator else hint, value)


def _checked(hint: Any, value: object) -> Any:
    try:
        return _adapter(hint).validate_python(value)
    except ValueError as error:
        raise Malformed(str(error)[:500]) from None


def _unpack(data: bytes, build: Callable[[dict[str, Any]], object] | None = None) -> Any:
    return msgpack.unpackb(
        data, use_list=False, unicode_errors=_TEXT, object_hook=build, max_ext_len=0
    )


def _as_map(value: object) -> dict[str, object]:
    kind: type = type(value)
    return {_CLASS: kind.__name__} | {name: getattr(value, name) for name in _field_names(kind)}


def _length(said: Phrase | str, depth: int = 0) -> int:
    """Raises unless a template only names its values. `{a.b}` would reach into the bridge."""
    if isinstance(said, str):
        return len(said)
    if depth > _DEEPEST_PHRASE:
        raise ValueError("a phrase is nested too deeply")
    lengths = {name: 1 + _length(value, depth + 1) for name, value in said.values}
    total = len(said.template)
    for _, name, form, conversion in Formatter().parse(said.template):
        if form or conversion or not (name is None or name.isidentifier()):
            raise ValueError("a phrase's template does more than name its values")
        total += lengths[name] if name else 0
    if total > _LONGEST_PHRASE:
        raise ValueError("a phrase is too long")
    return total


def _shape(owner: Any) -> list[tuple[str, list[str]]]:
    return [(name, sorted(_leaves(hint))) for name, hint in get_type_hints(owner).items()]


def _leaves(hint: Any) -> Iterator[str]:
    """The same in every version of Python, unlike an annotation's `repr`."""
    if parts := get_args(hint):
        for part in parts:
            yield from _leaves(part)
    elif hint is not None and hint is not type(None):
        yield getattr(hint, "__name__", str(hint))


@cache
def _field_names(kind: type) -> tuple[str, ...]:
    return tuple(each.name for each in fields(kind))


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)
_signature: Callable[[Method], inspect.Signature] = cache(inspect.signature)
_hints: Callable[[Method], dict[str, Any]] = cache(get_type_hints)
