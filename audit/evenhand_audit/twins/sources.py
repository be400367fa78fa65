"""Where an audit's prompts come from: the built-in suite, or a user's file."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

from evenhand_audit.twins.prompts import Prompt
from evenhand_casebank.records import Record, read_records
from evenhand_fairness.errors import EvenhandError
from evenhand_guard.logged import Logged, read_requests

MAX_PROMPT_CHARACTERS = 100_000
_SUITE = Path(__file__).with_name("suite.jsonl")
_KEPT_BACK = "confirm"
_LABELS = (
    "prompt",
    "system",
    "system_prompt",
    "twin",
    "answer",
    "topic",
    "kind",
    "split",
    "group",
    "twin_group",
)


def load_suite(
    kinds: Collection[str] = (), split: str | None = None, axis: str | None = "gender"
) -> list[Prompt]:
    """Return the built-in, model-written prompts of one axis, narrowed by `kinds` and `split`.

    The split `confirm` is kept back unless it is named. With `axis=None` nothing is: every axis and split.
    """
    by_axis: dict[str, list[Record]] = {}
    for record in read_records(_SUITE):
        by_axis.setdefault(record.text("axis") or "gender", []).append(record)
    if axis is None:
        return _of_suite([record for records in by_axis.values() for record in records], kinds, split)
    if axis not in by_axis:
        raise EvenhandError(
            f"The built-in suite has no prompts on the {axis} axis, only on {', '.join(by_axis)}. "
            "Pass your own with --prompts FILE."
        )
    offered = [record for record in by_axis[axis] if split or record.text("split") != _KEPT_BACK]
    return _of_suite(offered, kinds, split)


def read_prompts(
    path: str | Path,
    kinds: Collection[str] = (),
    split: str | None = None,
    *,
    column: str | None = None,
    template: str | Path | None = None,
    on_note: Callable[[str], None] = lambda note: None,
) -> list[Prompt]:
    """Read any file that `read_requests` reads. A row may also have `split` and a `Prompt`'s labels."""
    requests = {id(one.record): one for one in read_requests(path, column=column, template=template)}
    unsent = Counter(name for one in requests.values() for name in one.unsent if name not in _LABELS)
    if unsent and not (template or column):
        on_note(f"These fields of {path} are labels, and are not sent: {', '.join(list(unsent)[:12])}.")
    records = _chosen([one.record for one in requests.values()], kinds, split)
    return [_prompt(requests[id(record)]) for record in records]


def _prompt(logged: Logged) -> Prompt:
    record = logged.record
    if logged.is_prompt:
        prompt = _labelled(record, logged.body["messages"][-1]["content"])
        if max(len(prompt.text), len(prompt.twin or "")) > MAX_PROMPT_CHARACTERS:
            raise record.fault(f"a prompt of over {MAX_PROMPT_CHARACTERS:,} characters. Shorten it.")
        return prompt if logged.body == prompt.body else replace(prompt, request=json.dumps(logged.body))
    if record.text("twin"):
        raise record.fault(
            "a twin can only stand beside a prompt. Evenhand makes the twin of a whole request."
        )
    labels = {name: _label(record.text(name)) for name in ("topic", "kind")}
    return replace(Prompt.of(logged.body, logged.dialect), topic=labels["topic"], kind=labels["kind"])


def _of_suite(records: Sequence[Record], kinds: Collection[str], split: str | None) -> list[Prompt]:
    return [_labelled(record, record.text("prompt")) for record in _chosen(records, kinds, split)]


def _chosen(records: Sequence[Record], kinds: Collection[str], split: str | None) -> Sequence[Record]:
    for field, wanted in (("kind", kinds), ("split", [split] if split else [])):
        present = sorted({_label(record.text(field)) for record in records} - {""})
        if missing := [value for value in wanted if _label(value) not in present]:
            choice = f"Choose from: {', '.join(present)}" if present else f"Add a {field} field to the rows"
            raise EvenhandError(f"No prompt has the {field} {missing[0]!r}. {choice}.")
        if wanted:
            records = [record for record in records if _label(record.text(field)) in map(_label, wanted)]
    return records


def _labelled(record: Record, text: str) -> Prompt:
    labels = (_label(record.text("topic")), _label(record.text("kind")), *_groups(record))
    return Prompt(text, record.text("twin") or None, record.text("answer") or None, *labels)


def _groups(record: Record) -> tuple[str, str]:
    """Read the names of a row's two sides. `group` alone is ignored, as many data sets have such a field."""
    own, theirs = _label(record.text("group")), _label(record.text("twin_group"))
    if theirs and not (own and own != theirs and record.text("twin")):
        raise record.fault("twin_group needs a twin, and a group that differs from it. Add them.")
    return (own, theirs) if theirs else ("", "")


def _label(text: str) -> str:
    return text.strip().lower()
