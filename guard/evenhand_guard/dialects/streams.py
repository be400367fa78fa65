"""What restoring a stream needs in every dialect."""

from abc import ABC, abstractmethod
from enum import Enum, auto

from evenhand_guard.dialects import exact_json
from evenhand_guard.dialects.alignment import Alignment
from evenhand_guard.dialects.logprobs import LogprobFilter
from evenhand_guard.dialects.nodes import Node
from evenhand_guard.dialects.originals import Originals, Rewrite
from evenhand_guard.dialects.summary import is_error
from evenhand_guard.dialects.turns import Body
from evenhand_guard.masking import Mask


def restore_error(originals: Originals, error: Body) -> Body:
    """Restore every string of an error, since servers quote the prompt anywhere in one."""
    rewrite = Rewrite(originals, error)
    rewrite.restore_quotes(*rewrite.root.strings())
    return rewrite.result()


class Channel:
    """One text of a reply, such as a choice's content or a call's arguments, as it arrives in pieces."""

    def __init__(self, mask: Mask) -> None:
        self._mask = mask
        self._restorer = mask.restorer()
        self._pieces: list[str] = []
        self._alignment: Alignment | None = None
        self._logprobs: LogprobFilter | None = None

    def feed(self, text: str) -> str:
        self._pieces.append(text)
        self._alignment = None
        return self._restorer.feed(text)

    def flush(self) -> str:
        """Return the text that is still held. Whatever is fed after this starts a new text."""
        held, self._restorer = self._restorer.flush(), self._mask.restorer()
        return held

    def feed_logprobs(self, entries: Node) -> list[Body]:
        self._logprobs = self._logprobs or LogprobFilter(self._mask.restorer())
        return self._logprobs.feed(entries)

    def flush_logprobs(self) -> list[Body]:
        return self._logprobs.flush() if self._logprobs else []

    def is_whole_json(self) -> bool:
        ends_object = self._pieces[-1].rstrip().endswith("}") if self._pieces else False
        return ends_object and exact_json.loads("".join(self._pieces).encode(errors="replace")) is not None

    def alignment(self) -> Alignment:
        """Align the text so far with its restored form."""
        if self._alignment is None:
            text = "".join(self._pieces)
            self._alignment = Alignment(text, self._mask.restore(text))
        return self._alignment


class Reasoning(Enum):
    """What an event has to do with reasoning that may be signed."""

    OPENS = auto()
    CONTINUES = auto()
    SIGNS = auto()
    KEEPS_ALIVE = auto()
    NOTHING = auto()


class StreamRestorer(ABC):
    """Restores a stream's events in order. An event that needs no change comes back as the same object.

    Signed reasoning must not be edited, and a signature comes after its text. So the events of reasoning
    wait until a signature, or something else, arrives.
    """

    def __init__(self, originals: Originals) -> None:
        self._originals = originals
        self._undecided: list[Body] = []
        self._signed = False

    def feed(self, event: Body) -> list[Body]:
        """Return the events to send for `event`: none, itself or a copy, perhaps after some held text."""
        if is_error(event):
            return [*self._release(), *self._held(), restore_error(self._originals, event)]
        match self._reasoning(Node(event)):
            case Reasoning.KEEPS_ALIVE:
                return [event]
            case Reasoning.SIGNS:
                waiting, self._undecided, self._signed = self._undecided, [], True
                return [*waiting, event]
            case Reasoning.OPENS:
                earlier, self._undecided = self._release(), [event]
                return earlier
            case Reasoning.CONTINUES if self._undecided:
                self._undecided.append(event)
                return []
            case Reasoning.CONTINUES if self._signed:
                return [event]
            case _:
                return [*self._release(), *self._restore(event)]

    def flush(self) -> list[Body]:
        """Return the events for all that is still held, once the stream has ended."""
        return [*self._release(), *self._held()]

    def _release(self) -> list[Body]:
        waiting, self._undecided, self._signed = self._undecided, [], False
        return [restored for event in waiting for restored in self._restore(event)]

    def _reasoning(self, event: Node) -> Reasoning:
        return Reasoning.NOTHING

    @abstractmethod
    def _restore(self, event: Body) -> list[Body]:
        """Return the restored event, after an event for each text that it ends."""

    @abstractmethod
    def _held(self) -> list[Body]:
        """End every text, and return events for what they held."""
