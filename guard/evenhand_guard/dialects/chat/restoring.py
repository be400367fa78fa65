"""Restores a Chat Completions reply, whole or as a stream."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

from evenhand_guard.dialects.chat.texts import PLAIN_MESSAGE, REASONING_FIELDS, is_unsigned, quotes_in
from evenhand_guard.dialects.nodes import Node, Path
from evenhand_guard.dialects.originals import Originals, Rewrite
from evenhand_guard.dialects.streams import Channel, StreamRestorer
from evenhand_guard.dialects.turns import Body

_PLAIN_CHOICE = frozenset(("index", "delta"))
_CONTENT: Path = ("content",)
_WITH_LOGPROBS = ("content", "refusal")
_NOT_REPEATED = ("choices", "usage", "timings")


def restore_reply(rewrite: Rewrite) -> bool:
    for choice in rewrite.root["choices"]:
        message = choice["message"]
        rewrite.restore(*(node for _, node in _texts(message)))
        rewrite.restore_logprobs(*(choice["logprobs"][field] for field in _WITH_LOGPROBS))
        rewrite.restore_annotations(_citations(message), partial(rewrite.align, message["content"].text))
        _restore_quotes(rewrite, choice)
    return bool(rewrite.root["choices"])


def restore_stream(originals: Originals) -> StreamRestorer:
    return _Stream(originals)


class _Stream(StreamRestorer):
    def __init__(self, originals: Originals) -> None:
        super().__init__(originals)
        self._choices: dict[int, _Choice] = {}
        self._last: Body = {}

    def _restore(self, event: Body) -> list[Body]:
        rewrite, held = Rewrite(self._originals, event), []
        for position, choice in enumerate(rewrite.root["choices"]):
            self._last = event
            index = position if choice["index"].number is None else choice["index"].value
            if index not in self._choices:
                self._choices[index] = _Choice(index, self._originals)
            held += self._choices[index].restore(rewrite, choice)
        return [*map(self._chunk, held), rewrite.result()]

    def _held(self) -> list[Body]:
        return [self._chunk(held) for choice in self._choices.values() for held in choice.finish()]

    def _chunk(self, choice: Body) -> Body:
        repeated = {name: value for name, value in self._last.items() if name not in _NOT_REPEATED}
        return repeated | {"choices": [choice]}


class _Choice:
    """The texts of one choice, each under its path in a delta."""

    def __init__(self, index: int, originals: Originals) -> None:
        self._index = index
        self._channels: dict[Path, Channel] = defaultdict(partial(Channel, originals.mask))
        self._open: dict[Path, None] = {}

    def restore(self, rewrite: Rewrite, choice: Node) -> list[Body]:
        """Restore one chunk's choice, and return choices to send before it, with the text that was held."""
        delta, finishes = choice["delta"], bool(choice["finish_reason"])
        if self._only_continues_the_content(choice, delta):
            rewrite.set(delta["content"], self._channels[_CONTENT].feed(delta["content"].text))
            return []
        texts = list(_texts(delta))
        rewrite.restore(*(node for _, node in texts if not node.text))
        pieces = [(path, node) for path, node in texts if node.text]
        paths = {path for path, _ in pieces}
        # SDKs take a text as complete once the next begins. But parallel calls may take turns.
        moves_on = finishes or pieces or delta["tool_calls"]
        ended = [
            path
            for path in self._open
            if moves_on
            and path not in paths
            and (finishes or path[0] != "tool_calls" or self._channels[path].is_whole_json())
        ]
        held = self._end(ended)
        last = dict(pieces)
        for path, node in pieces:
            channel, is_new = self._channels[path], path not in self._open
            self._open[path] = None
            text = channel.feed(node.text)
            # Gemini sends each call whole, and all of them under one index.
            whole = is_new and path[0] == "tool_calls" and channel.is_whole_json()
            if whole or (finishes and node is last[path]):
                del self._open[path]
                text += channel.flush()
            rewrite.set(node, text)
        rewrite.restore_annotations(_citations(delta), self._channels[_CONTENT].alignment)
        _restore_quotes(rewrite, choice)
        return held + self._restore_logprobs(rewrite, choice["logprobs"], finishes)

    def finish(self) -> list[Body]:
        return self._end(list(self._open)) + [
            held for field in _WITH_LOGPROBS for held in self._held_logprobs(field)
        ]

    def _only_continues_the_content(self, choice: Node, delta: Node) -> bool:
        """Return whether a chunk is more of the reply's text and nothing else, as nearly all are."""
        is_plain = choice.has_only(_PLAIN_CHOICE) and delta.has_only(PLAIN_MESSAGE)
        return is_plain and bool(delta["content"].text) and self._open.keys() == {_CONTENT}

    def _restore_logprobs(self, rewrite: Rewrite, logprobs: Node, finishes: bool) -> list[Body]:
        held = []
        for field in _WITH_LOGPROBS:
            if logprobs[field]:
                channel = self._channels[(field,)]
                entries = channel.feed_logprobs(logprobs[field])
                rewrite.set(logprobs[field], entries + channel.flush_logprobs() if finishes else entries)
            elif finishes:
                held += self._held_logprobs(field)
        return held

    def _held_logprobs(self, field: str) -> list[Body]:
        entries = self._channels[(field,)].flush_logprobs()
        return [self._choice({}) | {"logprobs": {field: entries}}] if entries else []

    def _end(self, paths: list[Path]) -> list[Body]:
        held = []
        for path in paths:
            del self._open[path]
            if text := self._channels[path].flush():
                held.append(self._choice(_delta(path, text)))
        return held

    def _choice(self, delta: Body) -> Body:
        return {"index": self._index, "delta": delta, "finish_reason": None}


def _texts(message: Node) -> Iterator[tuple[Path, Node]]:
    """Yield what the model wrote in a message or a delta. A number in a path is the item's own `index`."""
    for field in REASONING_FIELDS:
        if message[field].text:
            yield (field,), message[field]
    for detail in filter(is_unsigned, message["reasoning_details"]):
        yield ("reasoning_details", detail["index"].number or 0, "text"), detail["text"]
    for node in (message["content"], *(part["text"] for part in message["content"])):
        yield _CONTENT, node
    yield ("refusal",), message["refusal"]
    # LiteLLM repeats some of a message here.
    for field in (*REASONING_FIELDS, "refusal"):
        yield ("provider_specific_fields", field), message["provider_specific_fields"][field]
    yield ("function_call", "arguments"), message["function_call"]["arguments"]
    for call in message["tool_calls"]:
        index = call["index"].number or 0
        yield ("tool_calls", index, "function", "arguments"), call["function"]["arguments"]
        yield ("tool_calls", index, "custom", "input"), call["custom"]["input"]


def _delta(path: Path, text: str) -> Body:
    value: Any = text
    for key in reversed(path):
        value = [{"index": key, **value}] if isinstance(key, int) else {key: value}
    delta: Body = value
    for detail in delta.get("reasoning_details", ()):
        detail |= {"type": "reasoning.text", "format": "unknown"}
    return delta


def _citations(message: Node) -> list[Node]:
    return [annotation["url_citation"] for annotation in message["annotations"]]


def _restore_quotes(rewrite: Rewrite, choice: Node) -> None:
    """Restore the stop sequence that vLLM and SGLang name, and the error that OpenRouter puts in a choice."""
    for holder in (choice, choice["provider_specific_fields"]):
        rewrite.restore_quotes(holder["stop_reason"], holder["matched_stop"], *holder["error"].strings())
    rewrite.restore_quotes(*quotes_in(choice["message"]), *quotes_in(choice["delta"]))
