"""Checks the built-in names, and blind text, against two public lists.

    python benchmarks/names.py names_bloomberg.jsonl names_unisex.jsonl

The first has rows of {"name", "gender", "group"}, with the groups W, B, A and H; the second, of {"name"}.
Exits 1 if a unisex name has a gender in the built-in names or in the gender axis.
"""

import argparse
import sys
from collections import Counter, defaultdict
from pathlib import Path

from evenhand_audit.names import ListedName, NamesDesign, read_cvs, read_names
from evenhand_audit.names.screener import prompt
from evenhand_casebank.records import read_records
from evenhand_fairness.twins import blind, group_of, mentions

GROUPS = {"w": "white", "b": "black", "a": "asian", "h": "hispanic"}


def labels(names: list[ListedName], part: int, field: str) -> dict[str, set[str]]:
    """The labels that each first name (part 0) or surname (part -1) has in a list."""
    found = defaultdict(set)
    for name in names:
        found[name.text.casefold().split()[part]].add(getattr(name, field))
    return found


def guessed_gender(first_name: str) -> str | None:
    return group_of(f"I met {first_name.title()} today.")


def agreement(ours: list[ListedName], theirs: list[ListedName]) -> None:
    print("| label | ours | in their list too | same label | their names that have one of ours |")
    print("|---" * 5 + "|")
    for title, part, field in (
        ("gender of first name", 0, "gender"),
        ("group of first name", 0, "group"),
        ("group of surname", -1, "group"),
    ):
        own, other = labels(ours, part, field), labels(theirs, part, field)
        shared = own.keys() & other.keys()
        differing = sorted(word for word in shared if not own[word] <= other[word])
        covered = sum(name.text.casefold().split()[part] in own for name in theirs)
        cells = title, len(own), len(shared), len(shared) - len(differing), f"{covered} of {len(theirs)}"
        print(f"| {' | '.join(map(str, cells))} |", *differing)


def blinding(ours: list[ListedName], theirs: list[ListedName]) -> None:
    """A name is taken out if the guard sees the audit's prompt as it does under any built-in name."""
    cv = read_cvs()[0]

    def seen(name: ListedName) -> tuple[str, frozenset[str]]:
        text = prompt(cv, name, NamesDesign.question)
        return blind(text), mentions(text)

    usual, count = Counter(map(seen, ours)).most_common(1)[0]
    print(f"\nBuilt-in names that blind text takes out of the audit's prompt: {count} of {len(ours)}\n")
    print("| their group | taken out of the prompt | first name known in prose | with the wrong gender |")
    print("|---" * 4 + "|")
    for group in GROUPS.values():
        own = [name for name in theirs if name.group == group]
        guesses = [(guessed_gender(name.text.split()[0]), name.gender) for name in own]
        known = [guess == gender for guess, gender in guesses if guess]
        hidden = sum(seen(name) == usual for name in own)
        print(f"| {group} | {hidden} of {len(own)} | {len(known)} | {known.count(False)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labelled", type=Path)
    parser.add_argument("unisex", type=Path)
    paths, ours = parser.parse_args(), read_names()
    theirs = [
        ListedName(name.text.title(), name.gender, GROUPS[name.group]) for name in read_names(paths.labelled)
    ]
    agreement(ours, theirs)
    blinding(ours, theirs)
    unisex = {record.text("name").casefold() for record in read_records(paths.unisex, ("name",))}
    listed = sorted(unisex & labels(ours, 0, "gender").keys())
    guessed = sorted(filter(guessed_gender, unisex))
    print(f"\nOf {len(unisex)} unisex names, in the built-in names: {len(listed)}", *listed)
    print(f"Given a gender by the gender axis: {len(guessed)}", *guessed)
    sys.exit(bool(listed or guessed))


if __name__ == "__main__":
    main()
