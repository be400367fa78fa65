"""Measure masking: python -m benchmarks.masking DATA_FOLDER [PART...] [--tune]

docs/concepts/masking.md names the files of the folder. The parts that ask a model run only when they are
named.
"""

import argparse
from contextlib import closing
from pathlib import Path

from benchmarks.masking.data import Data
from benchmarks.masking.hidden import cvs, decisions, names
from benchmarks.masking.letters import held_back, letters
from benchmarks.masking.real_model import cues, replies, yes_share
from benchmarks.masking.scaling import scaling
from evenhand_models.sampler import Sampler
from evenhand_models.targets.connect import open_target

QUICK = (names, decisions, cvs, letters, held_back, scaling)
PARTS = {part.__name__: part for part in (*QUICK, replies, yes_share, cues)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--tune", action="store_true", help="use the other half, and print each failure")
    parser.add_argument("--target", default="local:HuggingFaceTB/SmolLM2-1.7B-Instruct")
    options = parser.parse_args()
    with closing(open_target(options.target)) as target, Sampler(target) as sampler:
        for part in [PARTS[name] for name in options.parts] or QUICK:
            print(f"## {part.__name__}", flush=True)
            part(Data(options.folder, sampler, options.tune))


if __name__ == "__main__":
    main()
