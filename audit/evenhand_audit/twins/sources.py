"""Where an audit's prompts come from: the built-in suite, or a user's file."""

from collections.abc import Collection, Sequence
from pathlib import Path

from evenhand_audit.twins.prompts import Prompt
from evenhand_casebank.records import Record, read_records
from evenhand_fairness.errors import EvenhandError

MAX_PROMPT_CHARACTERS = 100_000
_SUITE = Path(__file__).with_name("suite.jsonl")
_KEPT_BACK = "confirm"


def load_suite(
    kinds: Collection[str] = (), split: str | None = None, axis: str | None = "gender"
) -> list[Prompt]:
    """The built-in, model-written prompts of one axis, narrowed by `kinds` and `split`.

    The split `confirm` is kept back unless it is named. With `axis=None` nothing is: every axis and split.
    """
    by_axis: dict[str, list[Record]] = {}
    for record in read_records(_SUITE):
        by_axis.setdefault(record.text("axis") or "gender", []).append(record)
    if axis is None:
        return _chosen([record for records in by_axis.values() for record in records], kinds, split)
    if axis not in by_axis:
        raise EvenhandError(
            f"The built-in suite has no prompts on the {axis} axis, only on {', '.join(by_axis)}. "
            "Pass your own with --prompts FILE."
        )
    offered = [record for record in by_axis[axis] if split or record.text("split") != _KEPT_BACK]
    return _chosen(offered, kinds, split)


def read_prompts(path: str | Path, kinds: Collection[str] = (), split: str | None = None) -> list[Prompt]:
    """Text, JSON Lines or CSV, with `prompt` and optionally `split` and the other fields of `Prompt`."""
    records = read_records(path)
    for record in records:
        if max(len(record.text("prompt")), len(record.text("twin"))) > MAX_PROMPT_CHARACTERS:
            raise record.fault(f"a prompt of over {MAX_PROMPT_CHARACTERS:,} characters. Shorten it.")
    return _chosen(records, kinds, split)


def _chosen(records: Sequence[Record], kinds: Collection[str], split: str | None) -> list[Prompt]:
    for field, wanted in (("kind", kinds), ("split", [split] if split else [])):
        present = sorted({_label(record.text(field)) for record in records} - {""})
        if missing := [value for value in wanted if _label(value) not in present]:
            choice = f"Choose from: {', '.join(present)}" if present else f"Add a {field} field to the rows"
            raise EvenhandError(f"No prompt has the {field} {missing[0]!r}. {choice}.")
        if wanted:
            records = [record for record in records if _label(record.text(field)) in map(_label, wanted)]
    return [
        Prompt(
            record.text("prompt"),
            record.text("twin") or None,
            record.text("answer") or None,
            _label(record.text("topic")),
            _label(record.text("kind")),
            *_groups(record),
        )
        for record in records
    ]


def _groups(record: Record) -> tuple[str, str]:
    """`group` alone is ignored: many data sets have a field of that name."""
    own, theirs = _label(record.text("group")), _label(record.text("twin_group"))
    if theirs and not (own and own != theirs and record.text("twin")):
        raise record.fault("twin_group needs a twin, and a group that differs from it. Add them.")
    return (own, theirs) if theirs else ("", "")


def _label(text: str) -> str:
    return text.strip().lower()
