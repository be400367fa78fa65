"""Real letters, masked as a model would have written them, and restored from the request alone."""

import re
from collections import Counter
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path

from benchmarks.masking.data import masked, share
from evenhand_fairness.twins import group_of, mirror
from evenhand_guard.masking import Text, mask

_SINGULAR = re.compile(r"(?i)(?:s?he|hi[ms]|hers?|(?:him|her)self)")
_PLURAL = re.compile(r"(?i)the(?:y|m|ir|irs|mselves)")
_WORD = re.compile(r"\w+")


def _with_they(row):
    both = mask([Text(row["prompt"], "user"), Text(row["letter"], "assistant")])
    return both.texts[1]


def _with_he(row):
    """The other design: everyone is "he", and a plural "they" is never touched."""
    letter = row["letter"] if group_of(row["prompt"]) == "male" else mirror(row["letter"])
    name = _WORD.findall(mirror(row["prompt"]))[6] if letter != row["letter"] else row["name"]
    return re.sub(rf"\b{name}\b", "Person A", _PLURAL.sub(lambda word: f"0{word[0]}", letter))


def letters(data):
    public = data.rows("letters")
    own = replace(data, folder=Path(__file__).parent).rows("replies", "pair")
    exact = sum(
        masked(row["letter"]).restore(masked(row["letter"]).texts[0]) == row["letter"] for row in public
    )
    print(f"letters sent in the request and echoed, that come back to the byte: {share(exact, len(public))}")
    for title, rows, write in (
        ('letters, with "they"', public, _with_they),
        ('letters, with "he"', public, _with_he),
        ('model-written replies, with "they"', own, _with_they),
    ):
        tally = Counter()
        for row in rows:
            restored = masked(row["prompt"]).restore(write(row))
            _compare(
                data if write is _with_they else None, row, re.sub(r"\b0(?=[tT]he)", "", restored), tally
            )
        print(f"{title}:")
        for kind in ("names", "singular", "plural", "pronouns", "other words"):
            print(f"  {kind}: {share(tally[kind, True], tally[kind, True] + tally[kind, False], 2)}")


def _compare(data, row, restored, tally):
    old, new = _WORD.findall(row["letter"]), _WORD.findall(restored)
    for step, start, end, first, last in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        for word in old[start:end]:
            kind = "singular" if _SINGULAR.fullmatch(word) else "plural" if _PLURAL.fullmatch(word) else ""
            tally[kind or ("names" if word == row["name"] else "other words"), step == "equal"] += 1
            tally["pronouns", step == "equal"] += bool(kind)
        if step != "equal" and data:
            before, after = old[max(0, start - 22) : start], old[end : end + 7]
            data.show(*before, old[start:end], ">", new[first:last], *after)


def held_back(data):
    """How far the restored stream lags behind one that arrives a word or a mark at a time."""
    lags = []
    for row in data.rows("letters"):
        restorer = masked(row["prompt"]).restorer()
        for piece in re.findall(r"\s*(?:\w+|\S)", _with_they(row)):
            restorer.feed(piece)
            lags.append(len(_WORD.findall(restorer.held)))
    lags.sort()
    print(
        f"words held back, over {len(lags):,} pieces: none for {lags.count(0) / len(lags):.0%},"
        f" mean {sum(lags) / len(lags):.2f}, 99th percentile {lags[len(lags) * 99 // 100]}, most {lags[-1]}"
    )
