"""Restores a Messages reply, whole or as a stream."""

from evenhand_guard.dialects.messages.texts import CITATION_TEXTS, cited_document, is_signed
from evenhand_guard.dialects.nodes import Node
from evenhand_guard.dialects.originals import Originals, Rewrite
from evenhand_guard.dialects.streams import Channel, Reasoning, StreamRestorer
from evenhand_guard.dialects.turns import Body

_DELTA_FIELDS = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}


def restore_reply(rewrite: Rewrite) -> bool:
    _restore_message(rewrite, rewrite.root)
    return isinstance(rewrite.root["content"].value, list)


def restore_stream(originals: Originals) -> StreamRestorer:
    return _Stream(originals)


class _Stream(StreamRestorer):
    def __init__(self, originals: Originals) -> None:
        super().__init__(originals)
        # Each open text, by its block's index and the type of its deltas.
        self._channels: dict[tuple[int, str], Channel] = {}
        self._always_signs = False

    def _reasoning(self, event: Node) -> Reasoning:
        block, delta = event["content_block"], event["delta"]
        if event.type == "ping":
            return Reasoning.KEEPS_ALIVE
        if is_signed(block) or is_signed(delta) or (block.type == "thinking" and self._always_signs):
            return Reasoning.SIGNS
        if block.type == "thinking":
            return Reasoning.OPENS
        return Reasoning.CONTINUES if delta.type == "thinking_delta" else Reasoning.NOTHING

    def _restore(self, event: Body) -> list[Body]:
        rewrite, held = Rewrite(self._originals, event), []
        root = rewrite.root
        index, block, delta = root["index"].number or 0, root["content_block"], root["delta"]
        if root.type == "message_start":
            # Claude signs all its thinking, which therefore need not wait for its signature.
            self._always_signs = "claude" in root["message"]["model"].text.lower()
            _restore_message(rewrite, root["message"])
        elif root.type == "content_block_start":
            # llama-server stops its blocks only at the end of the message.
            held = self._end([key for key in self._channels if key[1] != "input_json_delta"])
            self._feed(rewrite, index, "text_delta", block)
            self._feed(rewrite, index, "thinking_delta", block)
            rewrite.restore(block["input"])
            _restore_citations(rewrite, *block["citations"])
        elif root.type == "content_block_delta":
            if delta.type in _DELTA_FIELDS:
                self._feed(rewrite, index, delta.type, delta)
            _restore_citations(rewrite, delta["citation"])
        elif root.type == "content_block_stop":
            held = self._end([key for key in self._channels if key[0] == index])
        elif root.type in ("message_delta", "message_stop"):
            held = self._held()
            _restore_message(rewrite, delta)
        return [*held, rewrite.result()]

    def _held(self) -> list[Body]:
        return self._end(list(self._channels))

    def _feed(self, rewrite: Rewrite, index: int, kind: str, holder: Node) -> None:
        if (node := holder[_DELTA_FIELDS[kind]]).text:
            if (index, kind) not in self._channels:
                self._channels[index, kind] = Channel(self._originals.mask)
            rewrite.set(node, self._channels[index, kind].feed(node.text))

    def _end(self, keys: list[tuple[int, str]]) -> list[Body]:
        return [
            {
                "type": "content_block_delta",
                "index": index,
                "delta": {"type": kind, _DELTA_FIELDS[kind]: text},
            }
            for index, kind in keys
            if (text := self._channels.pop((index, kind)).flush())
        ]


def _restore_message(rewrite: Rewrite, message: Node) -> None:
    for block in (*message["content"], *message["incomplete_content"]):
        if not is_signed(block):
            rewrite.restore(block["text"], block["thinking"], block["input"], block["partial_json"])
            _restore_citations(rewrite, *block["citations"])
    rewrite.restore_quotes(message["stop_sequence"], message["stop_details"]["explanation"])


def _restore_citations(rewrite: Rewrite, *citations: Node) -> None:
    originals = rewrite.originals
    for citation in citations:
        rewrite.restore_quotes(*(citation[field] for field in CITATION_TEXTS))
        document = cited_document(originals.documents, citation)
        start, end = citation["start_char_index"], citation["end_char_index"]
        if document and start.number is not None and end.number is not None:
            first, last = (originals.offset_in(document, node.value) for node in (start, end))
            rewrite.set(start, first)
            rewrite.set(end, last)
            rewrite.set(citation["cited_text"], document.text[first:last])
