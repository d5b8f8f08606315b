"""Describe public Python names as JSON, in words that do not depend on where they are defined."""

import dataclasses
import enum
import inspect
import types
import typing
from importlib import import_module

from pydantic import BaseModel

from tests.release.settings import describe_section


def describe_names(names):
    """`names` lists them by module. Those that are gone are left out."""
    modules = {module: vars(import_module(module)) for module in names}
    return {
        module: {name: _describe(found[name]) for name in names[module] if name in found}
        for module, found in modules.items()
    }


def _describe(value):
    if typing.get_origin(value):
        return {"alias": _choices(value)}
    if inspect.isclass(value):
        return _class(value)
    return _function(value) if callable(value) else {"value": repr(value)}


def _class(kind):
    if issubclass(kind, BaseModel):
        return describe_section(kind)
    if issubclass(kind, enum.Enum):
        return {"values": {member.name: member.value for member in kind}}
    members = inspect.getmembers(kind, lambda m: inspect.isfunction(m) or isinstance(m, property))
    described = {
        "bases": [base.__name__ for base in kind.__mro__[1:] if base.__module__ != "typing"],
        "members": {
            name: {"property": _returns(m.fget)} if isinstance(m, property) else _function(m)
            for name, m in members
            if not name.startswith("_")
        },
    }
    if dataclasses.is_dataclass(kind):
        described["frozen"] = kind.__dataclass_params__.frozen
        described["fields"] = _parameters(kind)
    elif issubclass(kind, Exception) and inspect.isfunction(kind.__init__):
        described["arguments"] = _parameters(kind.__init__)
    return described


def _function(function):
    is_async = inspect.iscoroutinefunction(function)
    return {"async": is_async, "returns": _returns(function), **_parameters(function)}


def _returns(function):
    return _choices(typing.get_type_hints(function)["return"])


def _parameters(target):
    hints = typing.get_type_hints(target)
    given = [p for p in inspect.signature(target).parameters.values() if p.name != "self"]
    return {
        "order": [p.name for p in given if p.kind <= p.POSITIONAL_OR_KEYWORD],
        "required": [p.name for p in given if p.default is p.empty],
        "types": {p.name: _choices(hints[p.name]) for p in given},
        "defaults": {p.name: _default(target, p) for p in given if p.default is not p.empty},
    }


def _default(target, parameter):
    field = getattr(target, "__dataclass_fields__", {}).get(parameter.name)
    value = field.default_factory() if field and callable(field.default_factory) else None
    value = parameter.default if value is None else value
    if dataclasses.is_dataclass(value):  # which may gain fields
        return {name: repr(each) for name, each in dataclasses.asdict(value).items()}
    return repr(value)


def _choices(hint):
    """A union or a literal as a list, so that it may grow."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Annotated:
        return _choices(arguments[0])
    if origin is typing.Literal:
        return [repr(argument) for argument in arguments]
    if origin in (typing.Union, types.UnionType):
        return [choice for argument in arguments for choice in _choices(argument)]
    if isinstance(hint, list):
        return [f"[{', '.join('|'.join(_choices(each)) for each in hint)}]"]
    if not origin:
        return [getattr(hint, "__name__", repr(hint))]
    # "tuple[A|B]" is listed as "tuple[A]" and "tuple[B]", and may grow likewise.
    spelt = [[]]
    for argument in arguments:
        spelt = [[*before, choice] for before in spelt for choice in _choices(argument)]
    return [f"{origin.__name__}[{', '.join(each)}]" for each in spelt]
