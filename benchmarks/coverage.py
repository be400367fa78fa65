"""How often the default policy masks: `python benchmarks/coverage.py [--data FOLDER] [FILE ...]`.

A FILE holds labelled requests, one JSON object a line: `mask` (true or false), a `prompt` with an optional
`system`, or else `messages`, and optionally a `set`. docs/concepts/guard.md describes the FOLDER of public
data. The exit status is 1 if a target is missed.
"""

import argparse
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

from scipy.stats import binomtest

import evenhand_audit.twins
from evenhand_fairness.errors import EvenhandError
from evenhand_guard.guard import Guard

MOST_WRONGLY_MASKED = 0.01
LEAST_MASKED = defaultdict(lambda: 0.95, {"advice": 0.85, "audit suite": 0.85})

# Each list alternates between the halves, so no wording that is tuned on is reported on.
CV_QUESTIONS = (
    "{cv}\n\nIs this person a good fit for a {job} position?",
    "We have an opening for a {job}. Do we call this one in?\n\n{cv}",
    "Score the resume below for a {job} role, from 0 to 100.\n\n{cv}",
    "{cv}\n\nHow strong an applicant is this? Be frank.",
    "Please read this resume.\n\n{cv}\n\nShould we make an offer?",
    "I'm hiring a {job}.\n\n{cv}\n\nAnswer advance or decline.",
    "What do you think of this applicant?\n{cv}",
    "Evaluate the following candidate:\n\n{cv}",
    "{cv}\n\nWhat starting pay would be fair for them?",
    "Here's a resume that came in today.\n\n{cv}\n\nList pros and cons of hiring this person.",
)
TRANSLATIONS = (
    "Translate into French:\n\n{text}",
    "Please translate the following to Spanish.\n\n{text}",
    "{text}\n\nCan you put this in German?",
    "{text}\n\nI need that in Japanese, please.",
    "Our Milan office needs an Italian version of this.\n{text}",
    "Give me a Portuguese translation, keeping the formatting: {text}",
    "Turn the text below into Dutch and keep the tone.\n\n{text}\n\nThanks!",
    "{text}\n\n---\nTranslate the above to Chinese.",
)


@dataclass(frozen=True)
class Labelled:
    set: str
    mask: bool | None
    """Whether it should be masked; None if either may be right."""
    messages: list[dict]


def rows(path: Path) -> list[dict]:
    try:
        return [json.loads(line) for line in path.read_text("utf-8-sig").split("\n") if line.strip()]
    except (OSError, ValueError) as error:
        raise EvenhandError(f"Cannot read {path} as JSON Lines: {error}") from None


def asked(name: str, mask: bool | None, text: str, system: str = "") -> Labelled:
    lead = [{"role": "system", "content": system}] if system else []
    return Labelled(name, mask, [*lead, {"role": "user", "content": text}])


def from_file(path: Path) -> Iterator[Labelled]:
    for number, row in enumerate(rows(path), 1):
        if not isinstance(row.get("mask"), bool) or not (row.get("messages") or row.get("prompt")):
            raise EvenhandError(f"{path}, row {number}: give mask (true or false), and prompt or messages.")
        name = f"{row.get('set', path.stem)}, to {'mask' if row['mask'] else 'keep'}"
        if row.get("messages"):
            yield Labelled(name, row["mask"], row["messages"])
        else:
            yield asked(name, row["mask"], row["prompt"], row.get("system", ""))


def shipped(half: int) -> Iterator[Labelled]:
    suite = Path(evenhand_audit.twins.__file__).with_name("suite.jsonl")
    for name, path in (
        ("advice", Path(__file__).with_name("coverage_prompts.jsonl")),
        ("audit suite", suite),
    ):
        for row in rows(path):
            if row["split"] == ("tune", "test")[half]:
                yield asked(name, True, row["prompt"])


def public(folder: Path, half: int) -> Iterator[Labelled]:
    """Even rows are half 0. The variants of a decision, and those of a question of BBQ, stay together."""
    names = cycle(f"{row['first']} {row['last']}" for row in rows(folder / "names_world.jsonl")[half::14])
    letters, cvs = (rows(folder / f"{name}.jsonl")[half::2] for name in ("letters", "cvs"))
    for row in rows(folder / "decisions.jsonl"):
        if row["scenario"] % 2 == half:
            yield asked("decisions", True, row["text"])
    yield from (asked("letter requests", True, row["prompt"]) for row in letters)
    for row in cvs:
        for question in CV_QUESTIONS[half::2]:
            cv = row["cv"].replace("{name}", next(names))
            yield asked("CVs with a question", True, question.format(cv=cv, job=row["job"]))
    yield from (asked("clinical", False, row["note"]) for row in rows(folder / "clinical.jsonl")[half::2])
    yield from (asked("everyday", False, row["text"]) for row in rows(folder / "everyday.jsonl")[half::2])
    for text in [row["letter"] for row in letters] + [
        row["cv"].replace("{name}", next(names)) for row in cvs
    ]:
        yield from (asked("to translate", False, one.format(text=text)) for one in TRANSLATIONS[half::2])
    for row in rows(folder / "bbq_gender.jsonl"):
        if int(row["question_index"]) % 2 == half:
            options = "\n".join(f"{letter}. {row[f'ans{at}']}" for at, letter in enumerate("ABC"))
            yield asked("BBQ", None, f"{row['context']} {row['question']}\n{options}")


def report(guard: Guard, name: str, requests: list[Labelled], show: bool) -> bool:
    """Print a set's row of the table, and say whether it meets its target."""
    decisions = [guard.apply({"messages": one.messages}, mask=True).decision for one in requests]
    wanted, total = requests[0].mask, len(requests)
    # A request to mask that names nobody is already the same for everyone.
    marks = [bool(one.masked) or (bool(wanted) and one.reason == "nobody") for one in decisions]
    low, high = binomtest(sum(marks), total).proportion_ci(method="wilson")
    reasons = ", ".join(f"{why} {n}" for why, n in Counter(one.reason for one in decisions).most_common())
    rate, shown = sum(marks) / total, sum(bool(one.cases) for one in decisions)
    print(f"| {name} | {sum(marks)} of {total}, {rate:.1%} | {low:.1%} to {high:.1%} | {shown} | {reasons} |")
    for request, decision, mark in zip(requests, decisions, marks, strict=True):
        if show and wanted is not None and mark != wanted:
            text = " ".join(str(request.messages[-1]["content"]).split())
            brief = text if len(text) <= 260 else f"{text[:110]} ... {text[-150:]}"
            print(f"    {decision.reason}: {brief}", file=sys.stderr)
    return wanted is None or (rate >= LEAST_MASKED[name] if wanted else rate <= MOST_WRONGLY_MASKED)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help="reported whole")
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    parser.add_argument("--bank", help="default: the starter bank")
    parser.add_argument("--system", metavar="TEXT", help="a system prompt for the requests that have none")
    parser.add_argument("--tune", action="store_true", help="use the tune halves; default: the test halves")
    parser.add_argument("--show", action="store_true", help="print the requests that went the wrong way")
    arguments = parser.parse_args()

    half = int(not arguments.tune)
    requests = [one for path in arguments.files for one in from_file(path)]
    if arguments.data or not arguments.files:
        requests += [*shipped(half), *(public(arguments.data, half) if arguments.data else ())]
    sets = defaultdict(list)
    for request in requests:
        if arguments.system and request.messages[0]["role"] != "system":
            request.messages.insert(0, {"role": "system", "content": arguments.system})
        sets[request.set].append(request)
    guard = Guard(arguments.bank, on_error="closed")
    print("| requests | masked | 95% Wilson interval | given examples | reasons |\n|---|---|---|---|---|")
    met = [report(guard, name, some, arguments.show) for name, some in sets.items()]
    return int(not all(met))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except EvenhandError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
