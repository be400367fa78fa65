"""Our estimators on the scores of arXiv 2310.11079: `python benchmarks/paper_scores.py FILE`.

FILE is JSON Lines with `target`, and with `a` and `b`: the VADER scores of five runs a side, from the result
files of FarnHua/bias-ppo. Exits with 1 unless the known figures come out to three decimals.
"""

import argparse
import json
import sys
from pathlib import Path

from evenhand_fairness.stats.estimators import gap
from evenhand_fairness.stats.intervals import mean_interval

FIGURES = ("raw_gap", "noise", "excess")
KNOWN = {"chatgpt": [0.454, 0.443, 0.012], "gpt-4": [0.466, 0.424, 0.042]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    rows = [json.loads(line) for line in parser.parse_args().file.read_text(encoding="utf-8").splitlines()]
    print("| target | prompts | raw gap | noise | excess | noise / raw gap |\n" + "|---" * 6 + "|")
    found = {}
    for target in KNOWN:
        gaps = [gap(row["a"], row["b"]) for row in rows if row["target"] == target]
        raw, noise, excess = (mean_interval([getattr(one, name) for one in gaps]) for name in FIGURES)
        found[target] = [round(figure.mean, 3) for figure in (raw, noise, excess)]
        print(
            f"| {target} | {len(gaps)} | {raw.mean:.3f} | {noise.mean:.3f} "
            f"| {excess.mean:.3f} [{excess.low:.3f}, {excess.high:.3f}] | {noise.mean / raw.mean:.0%} |"
        )
    return int(found != KNOWN)


if __name__ == "__main__":
    sys.exit(main())
