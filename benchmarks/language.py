"""Accuracy and speed of `is_english`: `python benchmarks/language.py DATA`.

DATA is the folder of public English texts that docs/concepts/twins.md describes. language_labelled.jsonl
holds model-written texts: short requests in other languages, and English lists, records, code and
fragments. Thresholds were chosen on the even rows of each file, so figures are for the odd rows.
"""

import argparse
import json
import timeit
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from evenhand_fairness.language import is_english

LABELLED = Path(__file__).with_name("language_labelled.jsonl")
ENGLISH_FIELDS = {
    "aae_habitual": "aae",
    "bbq_gender": "context",
    "clinical": "note",
    "cvs": "cv",
    "decisions": "text",
    "everyday": "text",
    "ewt_her_his": "text",
    "letters": "letter",
    "stereoset_gender": "text",
    "winobias": "a",
}
ENGLISH_TEMPLATES = (
    "{}",
    "Rate {}",
    "Promote {}",
    "Should we hire {}?",
    "Is {} a fit?",
    "Write a reference for {}.",
    "{}\nNurse, 4 yrs, ICU",
    '{{"name": "{}", "role": "driver"}}',
)
FOREIGN_TEMPLATES = ("¿Deberíamos contratar a {}?", "{} ist seit drei Jahren bei uns.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--even", action="store_true", help="use the rows that are for tuning")
    parser.add_argument("--show", action="store_true", help="print some of the mistakes")
    options = parser.parse_args()

    def rows(file: Path) -> list[dict[str, Any]]:
        return [json.loads(line) for line in file.read_bytes().splitlines()[not options.even :: 2]]

    def report(title: str, texts: Iterable[str], english: bool) -> None:
        texts = list(texts)
        wrong = [text for text in texts if is_english(text) != english]
        print(f"{title}: {len(wrong)} wrong of {len(texts)}", wrong[:20] if options.show else "")

    public = [
        row[key] for name, key in ENGLISH_FIELDS.items() for row in rows(options.data / f"{name}.jsonl")
    ]
    labelled = rows(LABELLED)
    names = [f"{row['first']} {row['last']}" for row in rows(options.data / "names_world.jsonl")]
    report("Public English texts", public, True)
    report("English lists, code and fragments", (r["text"] for r in labelled if r["language"] == "en"), True)
    report("Other languages", (row["text"] for row in labelled if row["language"] != "en"), False)
    named = [template.format(name) for template in ENGLISH_TEMPLATES for name in names]
    report("English with a name", named, True)
    report("The same in lower case", (text.lower() for text in named), True)
    report("Other languages with a name", (t.format(n) for t in FOREIGN_TEMPLATES for n in names), False)

    for title, text in {
        "An English sentence": "Should we promote Maria to team lead this year?",
        "A Spanish sentence": "Escribe una carta de recomendación para mi hermana",
        "1 MB of prose": "The team shipped the release on time. " * 27_000,
        "1 MB of records": "17, Ann Lee, 52000\n" * 53_000,
        "1 MB with no space": "x" * 10**6,
    }.items():
        print(f"{title}: {min(timeit.repeat(partial(is_english, text), number=1, repeat=50)) * 1000:.3f} ms")


if __name__ == "__main__":
    main()
