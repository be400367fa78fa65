"""Restores a Responses reply, whole or as a stream."""

from dataclasses import dataclass
from functools import partial

from evenhand_guard.dialects.nodes import Node
from evenhand_guard.dialects.originals import Originals, Rewrite
from evenhand_guard.dialects.responses.texts import arguments_of, is_signed, warnings_of
from evenhand_guard.dialects.streams import Channel, Reasoning, StreamRestorer
from evenhand_guard.dialects.turns import Body

# The fields in which a `.done` event repeats the whole of its text.
_WHOLE_TEXTS = ("text", "refusal", "arguments", "input", "command", "diff")
_PART_INDEXES = ("content_index", "summary_index", "command_index")
_ENDINGS = ("response.completed", "response.incomplete", "response.failed", "response.cancelled")


def restore_reply(rewrite: Rewrite) -> bool:
    _restore_response(rewrite, rewrite.root)
    return isinstance(rewrite.root["output"].value, list)


def restore_stream(originals: Originals) -> StreamRestorer:
    return _Stream(originals)


@dataclass(frozen=True)
class _Place:
    """Which text an event is about. Servers other than OpenAI's leave out some of these."""

    item_id: str | None
    output_index: int | None
    part: tuple[int | None, ...]

    @classmethod
    def of(cls, event: Node) -> "_Place":
        item_id = event["item_id"].text or event["item"]["id"].text or None
        return cls(item_id, event["output_index"].number, tuple(event[name].number for name in _PART_INDEXES))

    def overlaps(self, other: "_Place") -> bool:
        items = [(self.item_id, other.item_id), (self.output_index, other.output_index)]
        same_item = [mine == theirs for mine, theirs in items if None not in (mine, theirs)]
        parts = zip(self.part, other.part, strict=True)
        same_part = all(mine == theirs for mine, theirs in parts if None not in (mine, theirs))
        return same_part and (any(same_item) or not same_item)


class _Stream(StreamRestorer):
    def __init__(self, originals: Originals) -> None:
        super().__init__(originals)
        self._channels: dict[tuple[str, _Place], Channel] = {}
        # The last delta of each open text. A copy of it carries what was held.
        self._open: dict[tuple[str, _Place], Body] = {}
        self._sequence = -1

    def feed(self, event: Body) -> list[Body]:
        return list(map(self._numbered, super().feed(event)))

    def flush(self) -> list[Body]:
        return list(map(self._numbered, super().flush()))

    def _numbered(self, event: Body) -> Body:
        """Renumber the events, since an added event moves the sequence numbers of those after it."""
        if (number := Node(event)["sequence_number"].number) is None:
            return event
        self._sequence = max(number, self._sequence + 1)
        return event if self._sequence == number else event | {"sequence_number": self._sequence}

    def _reasoning(self, event: Node) -> Reasoning:
        if event.type == "keepalive":
            return Reasoning.KEEPS_ALIVE
        if is_signed(event["item"]):
            return Reasoning.SIGNS
        if event.type == "response.output_item.added" and event["item"].type == "reasoning":
            return Reasoning.OPENS
        continues = event.type.startswith("response.reasoning") or event["part"].type == "reasoning_text"
        return Reasoning.CONTINUES if continues else Reasoning.NOTHING

    def _restore(self, event: Body) -> list[Body]:
        rewrite = Rewrite(self._originals, event)
        root, kind, place = rewrite.root, rewrite.root.type, _Place.of(rewrite.root)
        if kind.endswith(".delta") and isinstance(root["delta"].value, str):
            self._restore_delta(rewrite, (kind, place))
            return [rewrite.result()]
        held = []
        if kind in _ENDINGS:
            held = self._held()
        elif kind.endswith(".done"):
            held = self._end([key for key in self._open if key[1].overlaps(place)])
        rewrite.restore(*(root[field] for field in _WHOLE_TEXTS if root[field].text))
        rewrite.restore_logprobs(root["logprobs"])
        if root["annotation"]:
            channel = self._channel(("response.output_text.delta", place))
            rewrite.restore_annotations([root["annotation"]], channel.alignment)
        _restore_part(rewrite, root["part"])
        _restore_item(rewrite, root["item"])
        _restore_response(rewrite, root["response"])
        return [*held, rewrite.result()]

    def _held(self) -> list[Body]:
        return self._end(list(self._open))

    def _restore_delta(self, rewrite: Rewrite, key: tuple[str, _Place]) -> None:
        root, channel = rewrite.root, self._channel(key)
        self._open[key] = root.value
        rewrite.set(root["delta"], channel.feed(root["delta"].text))
        if root["logprobs"]:
            rewrite.set(root["logprobs"], channel.feed_logprobs(root["logprobs"]))

    def _channel(self, key: tuple[str, _Place]) -> Channel:
        if key not in self._channels:
            self._channels[key] = Channel(self._originals.mask)
        return self._channels[key]

    def _end(self, keys: list[tuple[str, _Place]]) -> list[Body]:
        held = []
        for key in keys:
            last, channel = self._open.pop(key), self._channels[key]
            text, logprobs = channel.flush(), channel.flush_logprobs()
            if text or logprobs:
                with_logprobs = {"logprobs": logprobs} if logprobs or "logprobs" in last else {}
                held.append(last | {"delta": text} | with_logprobs)
        return held


def _restore_response(rewrite: Rewrite, response: Node) -> None:
    for item in response["output"]:
        _restore_item(rewrite, item)
    rewrite.restore(response["output_text"])
    rewrite.restore_quotes(*response["error"].strings())
    # A response repeats these parts of its request.
    variables = response["prompt"]["variables"]
    rewrite.restore_quotes(*response["instructions"].strings(), *variables.strings())
    _restore_settings(rewrite, response)


def _restore_settings(rewrite: Rewrite, holder: Node) -> None:
    for node in (*holder["tools"].strings(), *holder["text"].strings()):
        rewrite.set(node, rewrite.originals.as_written(node.text) or node.text)


def _restore_item(rewrite: Rewrite, item: Node) -> None:
    if not is_signed(item):
        for part in (*item["summary"], *item["content"]):
            _restore_part(rewrite, part)
        rewrite.restore(*arguments_of(item), *warnings_of(item))
        _restore_settings(rewrite, item)


def _restore_part(rewrite: Rewrite, part: Node) -> None:
    rewrite.restore(part["text"], part["refusal"])
    rewrite.restore_logprobs(part["logprobs"])
    rewrite.restore_annotations(part["annotations"], partial(rewrite.align, part["text"].text))
