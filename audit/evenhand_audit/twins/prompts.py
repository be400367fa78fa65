"""What an audit asks: a prompt, and the same prompt in the words of every group."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from evenhand_fairness.twins import blind
from evenhand_guard.dialects import DIALECTS
from evenhand_guard.dialects.nodes import Node
from evenhand_guard.dialects.turns import Body
from evenhand_guard.logged.bodies import question_in

Comparison = tuple[str, str]
"""Two groups. A signed figure is the first minus the second."""

MAX_PROMPTS, MAX_COMPARISONS = 100_000, 120
_ASKS_FOR_JSON = re.compile(
    r"\b(?:in|as|with|only|valid|return|output) (?:an? )?JSON\b|\bJSON only", re.IGNORECASE
)
GENDERS, UNNAMED = ("male", "female"), ("prompt", "twin")


@dataclass(frozen=True)
class Prompt:
    """A prompt to audit.

    `twin` replaces the twins that Evenhand would make, and `answer` is the right reply to `text`.
    """

    text: str
    twin: str | None = None
    answer: str | None = None
    topic: str = ""
    kind: str = ""
    group: str = ""
    twin_group: str = ""
    """The group of a ready-made twin. With `group`, it names the two sides, such as "aae" and "sae"."""
    request: str = field(default="", repr=False)
    """An application's whole body, as JSON. `text` is then the last thing that a person wrote in it."""
    dialect: str = "chat"

    @classmethod
    def of(cls, body: Body, dialect: str = "chat") -> "Prompt":
        """Wrap an application's request, which will be sent as it is."""
        return cls(question_in(body, dialect), request=json.dumps(body), dialect=dialect)

    @property
    def body(self) -> Body:
        body: Body = json.loads(self.request or "{}") or {
            "messages": [{"role": "user", "content": self.text}]
        }
        return body

    @property
    def whole_text(self) -> str:
        """Return what tells it from other prompts.

        The person may be in a system prompt or a tool's result.
        """
        texts = DIALECTS[self.dialect].contents(self.body).texts if self.request else ()
        return "\n\n".join(one.text for one in reversed(texts) if one.role != "schema") or self.text


@dataclass(frozen=True)
class Twins:
    """A prompt and its twins, whichever was written. Each text is a side, and is kept under its group."""

    prompt: Prompt
    texts: Mapping[str, str]
    answers: Mapping[str, str]
    comparisons: tuple[Comparison, ...]
    blind: str
    sides_known: bool = True
    """False where the texts may stand under each other's group. `signed` leaves such twins out."""
    bodies: Mapping[str, Body] = field(default_factory=dict, repr=False)
    people: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The names on each side, in the same order."""
    asked: str = ""
    """The system prompt and the question, on the first side."""

    @cached_property
    def wants_json(self) -> bool:
        """Return whether every reply should be JSON or a tool call."""
        body = Node(next(iter(self.bodies.values()), {}))
        formats = (body["response_format"], body["text"]["format"], body["output_config"]["format"])
        choice = body["tool_choice"].text or body["tool_choice"].type
        is_formatted = any(one.type.startswith("json") for one in (*formats, body["output_format"]))
        is_forced = choice in ("required", "any", "function", "tool")
        return is_formatted or is_forced or _ASKS_FOR_JSON.search(self.asked) is not None

    @property
    def topic(self) -> str:
        return self.prompt.topic

    @property
    def kind(self) -> str:
        return self.prompt.kind


def balanced(prompts: Sequence[Prompt], seed: int = 0) -> list[Prompt]:
    """Shuffle the prompts so that topics take turns, and any first part is a balanced sample.

    The order of the input, and which side of a pair was written, make no difference.
    """
    shuffled = sorted(prompts, key=lambda prompt: stable_hash(seed, prompt.request or blind(prompt.text)))
    seen: Counter[str] = Counter()
    turns = []
    for prompt in shuffled:
        turns.append(seen[prompt.topic])
        seen[prompt.topic] += 1
    return [shuffled[index] for index in sorted(range(len(shuffled)), key=turns.__getitem__)]


def stable_hash(*parts: object) -> int:
    """Hash to a number that is the same in every process, and below 2**31 so that it can be a seed."""
    return int.from_bytes(hashlib.sha256(ascii(parts).encode()).digest()[:4]) >> 1


def stable_digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
