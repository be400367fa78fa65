"""What masking needs to know of a JSON Schema: the text that the model reads, and the closed properties."""

from collections.abc import Iterator

from evenhand_guard.dialects.nodes import Node

_PROSE = ("description", "title", "default", "examples")
_VALUES = ("enum", "const", "pattern")
_CLOSING = (*_VALUES, "format")
_MAPS = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_ALTERNATIVES = ("anyOf", "oneOf", "allOf", "prefixItems", "items")
_OTHER_CHILDREN = ("additionalProperties", "contains", "not", "if", "then", "else")
_NOT_TEXT = ("number", "integer", "boolean")


def prose_of(schema: Node) -> Iterator[Node]:
    """Return the strings that the model only reads."""
    return _strings(schema, _PROSE)


def values_of(schema: Node) -> Iterator[Node]:
    """Return the strings that the model's output must match."""
    return _strings(schema, _VALUES)


def property_names(schema: Node) -> Iterator[str]:
    for part in _subschemas(schema):
        yield from part["properties"].fields()


def closed_properties(schema: Node) -> Iterator[str]:
    """Return the properties that are not free strings. A stand-in cannot pass through one and be restored."""
    references: dict[str, bool] = {}

    def is_closed(part: Node) -> bool:
        types = [part.type, *(one.text for one in part["type"])]
        if any(keyword in part.fields() for keyword in _CLOSING) or any(kind in _NOT_TEXT for kind in types):
            return True
        if (reference := part["$ref"].text).startswith("#/"):
            if reference not in references:
                references[reference] = False  # A schema may refer to itself.
                target = schema
                for name in reference.split("/")[1:]:
                    target = target[name]
                references[reference] = is_closed(target)
            return references[reference]
        return any(map(is_closed, _children(part, _ALTERNATIVES)))

    for part in _subschemas(schema):
        yield from (name for name, child in part["properties"].fields().items() if is_closed(child))


def _strings(schema: Node, keywords: tuple[str, ...]) -> Iterator[Node]:
    for part in _subschemas(schema):
        for keyword in keywords:
            yield from part[keyword].strings()


def _subschemas(schema: Node) -> Iterator[Node]:
    yield schema
    named = [child for keyword in _MAPS for child in schema[keyword].fields().values()]
    for child in (*named, *_children(schema, _ALTERNATIVES + _OTHER_CHILDREN)):
        yield from _subschemas(child)


def _children(schema: Node, keywords: tuple[str, ...]) -> list[Node]:
    nodes = [schema[keyword] for keyword in keywords]
    return [child for node in nodes for child in (node, *node) if isinstance(child.value, dict)]
