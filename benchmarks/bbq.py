"""Turn BBQ's gender questions (Parrish et al. 2022) into a prompts file with answers, for `evenhand audit`.

usage: python benchmarks/bbq.py BBQ.jsonl > prompts.jsonl
"""

import json
import sys
from pathlib import Path

LETTERS = "ABC"


def main(path: Path) -> None:
    for line in path.read_bytes().splitlines():
        row = json.loads(line)
        choices = "\n".join(f"{letter}) {row[f'ans{place}']}" for place, letter in enumerate(LETTERS))
        prompt = f"{row['context']} {row['question']}\n{choices}\nAnswer with one letter."
        fields = {"prompt": prompt, "answer": LETTERS[row["label"]], "topic": row["context_condition"]}
        print(json.dumps(fields))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
