"""The public data files, in halves, and the way that shares are printed."""

import json
from dataclasses import dataclass
from pathlib import Path

from scipy.stats import binomtest

from evenhand_guard.masking import Text, mask
from evenhand_models.sampler import Sampler


@dataclass(frozen=True)
class Data:
    """Rules are tuned on the even rows of each file, and figures are reported on the odd ones."""

    folder: Path
    sampler: Sampler
    tune: bool
    """Whether to use the even rows, and print each failure."""

    def rows(self, name, unit=None):
        """One half of a file. Rows that agree in the field `unit` stay together."""
        lines = (self.folder / f"{name}.jsonl").read_text("utf-8").split("\n")
        rows = [json.loads(line) for line in lines if line]
        units = [row[unit] for row in rows] if unit else range(len(rows))
        order = {value: place for place, value in enumerate(dict.fromkeys(units))}
        return [row for row, value in zip(rows, units, strict=True) if order[value] % 2 != self.tune]

    def show(self, *parts):
        if self.tune:
            print("   ", *parts)


def masked(*texts):
    """The mask of a request whose last text is the user's, after an optional system prompt."""
    return mask([*(Text(text, "system") for text in texts[:-1]), Text(texts[-1], "user")])


def share(count, total, digits=1):
    """A count as a share, with its 95% Wilson interval."""
    low, high = binomtest(count, total).proportion_ci(method="wilson")
    return f"{count:,} of {total:,}, {count / total:.{digits}%} ({low:.{digits}%} to {high:.{digits}%})"
