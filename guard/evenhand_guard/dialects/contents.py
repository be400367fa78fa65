"""Every text that a request shows the model, and how to put masked texts in their places."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from evenhand_guard.dialects.alignment import Alignment
from evenhand_guard.dialects.nodes import Node, Path, from_json, removed, replaced, to_json
from evenhand_guard.dialects.schemas import closed_properties, property_names, prose_of, values_of
from evenhand_guard.dialects.turns import Body
from evenhand_guard.masking import Mask, Text

TextRole = Literal["system", "user", "assistant", "tool", "speaker", "schema"]
Obstacle = Literal["history", "tool", "audio"]

_Place = tuple[Node | None, Text]
"""A text, and where its masked form goes, if anywhere."""

_WORD = re.compile(r"\w{2,}")
_ROLES: dict[str, TextRole] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}


def role_of(message: Node) -> TextRole:
    return _ROLES.get(message["role"].text, "user")


def _words(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in _WORD.findall(text)}


@dataclass(frozen=True, repr=False)
class Citation:
    """Offsets into one of the request's texts. They depend on the length of each name before them."""

    source: Node
    start: Node
    end: Node
    quote: Node | None = None


class Contents:
    """The texts of a request, which a dialect's `contents` adds in the order of the conversation."""

    def __init__(self, body: Body) -> None:
        self.body = body
        self._turns: list[_Place] = []
        self._prose: list[_Place] = []
        self._values: list[_Place] = []
        self.citations: list[Citation] = []
        self.documents: list[Node] = []
        """The text of each document that a reply can cite by its number."""
        self.closed: set[str] = set()
        """The names of the schemas' properties that are not free strings."""
        self.obstacles: set[Obstacle] = set()
        """Why a stand-in would go where it cannot be restored."""
        self.has_attachment = False
        self.signed: list[Node] = []
        """Each piece of signed or encrypted reasoning. It cannot be edited."""

    @property
    def texts(self) -> list[Text]:
        return [text for _, text in self._places()]

    def add(self, role: TextRole, *nodes: Node) -> None:
        """Add each node that holds a string."""
        places = self._prose if role == "schema" else self._turns
        places += [(node, Text(node.text, role)) for node in nodes if node.text]

    def add_values(self, *nodes: Node) -> None:
        """Add strings that the model's output is matched against, such as an enum's or a stop sequence."""
        self._values += [(node, Text(node.text, "schema")) for node in nodes if node.text]

    def add_json(self, role: TextRole, *nodes: Node) -> None:
        """Add objects as JSON text, so that their keys say what the values are. Strings go as they are."""
        for node in nodes:
            if node and isinstance(node.value, dict):
                self._turns.append((node, Text(to_json(node.value), role)))
            else:
                self.add(role, node)

    def add_schema(self, *schemas: Node) -> None:
        for schema in filter(None, schemas):
            self.add("schema", *prose_of(schema))
            self.add_values(*values_of(schema))
            # Only a capital tells the property "Max" from "max_results".
            names = [name for name in property_names(schema) if name[:1].isupper()]
            self._values += [(None, Text(name, "schema")) for name in names]
            self.closed.update(closed_properties(schema))

    def add_annotation(self, text: Node, annotation: Node) -> None:
        """Add one of OpenAI's annotations of an earlier reply's `text`."""
        self.add("assistant", annotation["title"], annotation["url"], annotation["filename"])
        self.citations.append(Citation(text, annotation["start_index"], annotation["end_index"]))

    def seal(self, *reasoning: Node) -> None:
        """Add signed or encrypted reasoning, which is bound to the texts before it."""
        if reasoning:
            self.signed += reasoning
            self._turns.append((None, Text("", "assistant", seals=True)))

    def without_signed(self) -> Body:
        """Copy the body without its signed reasoning, and without a message that held nothing else."""
        body = removed(self.body, [node.path for node in self.signed])
        emptied = [
            message.path
            for message in Node(body)["messages"]
            if message["content"].value == [] and not message["tool_calls"]
        ]
        return removed(body, emptied)

    def reasons_about_hidden(self, mask: Mask) -> bool:
        """Return whether signed reasoning from an unmasked turn has a name that the mask hides."""
        # A signature has no spaces, and holds words only by chance.
        prose = (one.text for node in self.signed for one in node.strings() if " " in one.text)
        if not (words := {word for word in _words(prose) if word[0].isupper()}):
            return False
        return not (words - _words(mask.texts)).isdisjoint(_words(text.text for text in self.texts))

    def fits_schemas(self, mask: Mask) -> bool:
        """Return whether output that fits the masked schemas also fits the client's, once restored.

        It is not if an enum has two spellings of one person, or if a property is named after one.
        """
        masked = mask.texts[len(mask.texts) - len(self._values) :]
        return all(
            new == old.text or (node is not None and mask.restore(new) == old.text)
            for (node, old), new in zip(self._values, masked, strict=True)
        )

    def with_texts(self, texts: Sequence[str]) -> Body:
        """Return a copy of the body with `texts` in the places of `self.texts`.

        If none differs, the body itself.
        """
        changes: dict[Path, Any] = {
            node.path: new if node.text else from_json(new)
            for (node, old), new in zip(self._places(), texts, strict=True)
            if node is not None and new != old.text
        }
        align = cache(Alignment)
        for citation in self.citations:
            if (source := changes.get(citation.source.path)) is None:
                continue
            alignment = align(citation.source.text, source)
            ends = [node for node in (citation.start, citation.end) if node.number is not None]
            offsets = [alignment.offset(node.value) for node in ends]
            changes.update(zip((node.path for node in ends), offsets, strict=True))
            if citation.quote and len(offsets) == 2:
                changes[citation.quote.path] = source[offsets[0] : offsets[1]]
        return replaced(self.body, changes)

    def _places(self) -> list[_Place]:
        """List the texts in masking order.

        Schemas come last, or else before the first signed reasoning, which is bound to the tools too.

        Their values then come again at the end, so that the model can choose a person who was named later.
        """
        turns = self._turns
        first = next((index for index, (_, text) in enumerate(turns) if text.seals), len(turns))
        sealed = [*turns[first:], *self._values] if turns[first:] else []
        return [*turns[:first], *self._prose, *self._values, *sealed]
