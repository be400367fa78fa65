"""What a reply is restored from: the request's mask, and the client's own texts."""

from collections.abc import Callable, Iterable
from typing import Any

from evenhand_guard.dialects.alignment import Alignment
from evenhand_guard.dialects.contents import Contents
from evenhand_guard.dialects.logprobs import LogprobFilter
from evenhand_guard.dialects.nodes import Node, Path, from_json, replaced, to_json
from evenhand_guard.dialects.turns import Body
from evenhand_guard.masking import Mask


class Originals:
    """A request's texts before masking. It holds people's names, so it is never logged or stored."""

    def __init__(self, mask: Mask, contents: Contents) -> None:
        self.mask = mask
        self.documents = contents.documents
        pairs = [(old.text, new) for old, new in zip(contents.texts, mask.texts, strict=True)]
        self._masked = dict(pairs)
        self._written = {new: old for old, new in pairs}
        self._alignments: dict[Path, Alignment] = {}

    def as_written(self, text: str) -> str | None:
        """Return the client's own text, if `text` is the whole of one that was sent."""
        return self._written.get(text)

    def offset_in(self, document: Node, offset: int) -> int:
        """Return where an offset into a masked document falls in the client's own."""
        if document.path not in self._alignments:
            masked = self._masked.get(document.text, document.text)
            self._alignments[document.path] = Alignment(masked, document.text)
        return self._alignments[document.path].offset(offset)


class Rewrite:
    """Gathers the changes that restore one reply or event, which is itself never changed."""

    def __init__(self, originals: Originals, document: Body) -> None:
        self.originals = originals
        self.root = Node(document)
        self._changes: dict[Path, Any] = {}

    def result(self) -> Body:
        """Return a restored copy, or the document itself if nothing differs."""
        return replaced(self.root.value, self._changes)

    def set(self, node: Node, value: object) -> None:
        if value != node.value:
            self._changes[node.path] = value
        else:
            self._changes.pop(node.path, None)

    def restore(self, *nodes: Node) -> None:
        """Restore strings and objects that the model wrote. Other values are passed over."""
        restore = self.originals.mask.restore
        for node in nodes:
            if node.text:
                self.set(node, restore(node.text))
            elif node and isinstance(node.value, dict):
                self.set(node, from_json(restore(to_json(node.value))))

    def restore_quotes(self, *nodes: Node) -> None:
        """Restore strings that quote the request. A whole text comes back as written, hidden facts too."""
        for node in nodes:
            if node.text:
                written = self.originals.as_written(node.text)
                self.set(node, self.originals.mask.restore(node.text) if written is None else written)

    def restore_annotations(self, annotations: Iterable[Node], alignment: Callable[[], Alignment]) -> None:
        """Restore OpenAI's annotations of one text. Most texts have none, so `alignment` is made late."""
        aligned = None
        for annotation in annotations:
            aligned = aligned or alignment()
            self.restore_quotes(annotation["title"], annotation["url"], annotation["filename"])
            for field in ("start_index", "end_index", "index"):
                if (offset := annotation[field].number) is not None:
                    self.set(annotation[field], aligned.offset(offset))

    def restore_logprobs(self, *nodes: Node) -> None:
        for node in nodes:
            if list(node):
                tokens = LogprobFilter(self.originals.mask.restorer())
                self.set(node, tokens.feed(node) + tokens.flush())

    def align(self, text: str) -> Alignment:
        """Align a text that the model wrote with its restored form."""
        return Alignment(text, self.originals.mask.restore(text))
