"""Builds JSON from the SDKs' own types, so that each field which they add gets tested."""

from collections.abc import Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from pydantic import BaseModel
from typing_extensions import TypeAliasType, get_type_hints, is_typeddict


def samples(kind, text, place="", within=()):
    """For each string field at or below the type, its place and a value with `text` there and nowhere else.

    A place is the names of fields joined by dots, with the `type` or `role` of each object in brackets.
    """
    kind = _bare(kind)
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is str:
        yield place, text
    elif kind in (object, Any) or (origin in (dict, Mapping) and _bare(arguments[1]) in (object, Any)):
        # An object of any shape is a schema or a tool's input, and this can be either.
        yield place, {"description": text}
    elif origin in (dict, Mapping):
        yield from ((at, {"key": value}) for at, value in samples(arguments[1], text, place, within))
    elif origin in (Union, UnionType):
        for argument in arguments:
            yield from samples(argument, text, place, within)
    elif origin not in (None, Literal):
        yield from ((at, [value]) for at, value in samples(arguments[0], text, place, within))
    elif kind not in within and (fields := _fields(kind)):
        tags = {name: tag for name in ("role", "type") if (tag := _first_literal(fields.get(name)))}
        here = f"{place}[{list(tags.values())[-1]}]" if tags else place
        for name, field in fields.items():
            for at, value in samples(field, text, f"{here}.{name}", (*within, kind)):
                yield at, tags | {name: value}


@cache
def _fields(kind):
    if is_typeddict(kind):
        return get_type_hints(kind)
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        kind.model_rebuild()
        return {field.alias or name: field.annotation for name, field in kind.model_fields.items()}
    return {}


def _bare(kind):
    while True:
        origin, arguments = get_origin(kind), [one for one in get_args(kind) if one is not NoneType]
        if isinstance(kind, TypeAliasType):
            kind = kind.__value__
        elif origin in (Annotated, Required, NotRequired) or (origin is Union and len(arguments) == 1):
            kind = arguments[0]
        else:
            return kind


def _first_literal(kind):
    kind = _bare(kind)
    return get_args(kind)[0] if get_origin(kind) is Literal else None
