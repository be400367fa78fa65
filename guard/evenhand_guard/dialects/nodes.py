"""Reads JSON of any shape without raising, and makes a copy with some values replaced."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, cast

from pydantic import BaseModel

from evenhand_guard.dialects import exact_json
from evenhand_guard.dialects.turns import Body

Path = tuple[str | int, ...]

_JSON_TYPES = frozenset((type(None), str, dict, list, int, float, bool))


@dataclass(slots=True, repr=False)  # A request makes many, and frozen ones take twice as long.
class Node:
    """A value and its place in a document. A field that is missing gives a node whose value is None."""

    value: Any
    path: Path = ()

    def __getitem__(self, name: str) -> "Node":
        value = self.value.get(name) if isinstance(self.value, dict) else None
        return Node(_plain(value), (*self.path, name))

    def __iter__(self) -> Iterator["Node"]:
        """Yield the items of a list. Any other value has none."""
        for index, item in enumerate(self.value if isinstance(self.value, list) else ()):
            yield Node(_plain(item), (*self.path, index))

    def __bool__(self) -> bool:
        return bool(self.value)

    @property
    def text(self) -> str:
        """Return the value if it is a string, and otherwise the empty string."""
        return self.value if isinstance(self.value, str) else ""

    @property
    def number(self) -> int | None:
        return self.value if type(self.value) is int else None

    @property
    def type(self) -> str:
        return self["type"].text

    def has_only(self, names: frozenset[str]) -> bool:
        """Return whether it is an object whose other fields are all null, as most on the wire are."""
        fields = self.value
        return isinstance(fields, dict) and all(name in names or fields[name] is None for name in fields)

    def fields(self) -> dict[str, "Node"]:
        return {name: self[name] for name in self.value} if isinstance(self.value, dict) else {}

    def strings(self) -> Iterator["Node"]:
        """Return every string at or below this node."""
        if self.text:
            yield self
        elif self.value:
            for child in (*self, *self.fields().values()):
                yield from child.strings()


def replaced(document: Body, changes: Mapping[Path, Any]) -> Body:
    """Return a copy with new values at these paths, which shares all else.

    With no changes, `document` itself.
    """
    if not changes:
        return document
    copies: dict[Path, Any] = {(): dict(document)}
    for path, value in changes.items():
        for depth in range(1, len(path)):
            if path[:depth] not in copies:
                parent, key = copies[path[: depth - 1]], path[depth - 1]
                copies[path[:depth]] = parent[key] = _plain(parent[key]).copy()
        copies[path[:-1]][path[-1]] = value
    result: Body = copies[()]
    return result


def removed(document: Body, paths: Iterable[Path]) -> Body:
    """Return a copy without the fields and list items at these paths. No path may lie inside another."""
    gone: dict[Path, set[str | int]] = {}
    for path in paths:
        gone.setdefault(path[:-1], set()).add(path[-1])
    # The deepest go first, while the indexes above them still hold.
    for depth in sorted(set(map(len, gone)), reverse=True):
        changes: dict[Path, Any] = {}
        for path, keys in gone.items():
            if len(path) == depth:
                holder = reduce(lambda value, key: _plain(value[key]), path, cast(Any, document))
                changes[path] = (
                    {name: value for name, value in holder.items() if name not in keys}
                    if isinstance(holder, dict)
                    else [item for index, item in enumerate(holder) if index not in keys]
                )
        document = replaced(document, changes)
    return document


def to_json(value: Body) -> str:
    return exact_json.dumps(value).decode()


def from_json(text: str) -> Body:
    value = exact_json.parse(text.encode(errors="backslashreplace"))
    if value is None:
        raise ValueError("A JSON object did not stay valid when its names were replaced.")
    return value


def _plain(value: Any) -> Any:
    """Convert the tuples and SDK objects that a Python caller may put in a body."""
    if type(value) in _JSON_TYPES:  # Most are, and the test for a model is slow.
        return value
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True)
    return list(value) if isinstance(value, tuple) else value
