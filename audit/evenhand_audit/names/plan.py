"""The questions of a names audit: which names each CV is shown under, and in what order."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np
from numpy.typing import NDArray

from evenhand_audit.names.inputs import CV, Cell, ListedName
from evenhand_audit.names.screener import ANSWER, SLATE, instructions, prompt, request
from evenhand_audit.questions import REQUEST_TOKENS, Question, own_limit, own_temperature
from evenhand_audit.twins.plan import MAX_SAMPLES, check_sampling
from evenhand_audit.twins.prompts import stable_hash
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.scoring.decisions import asks_yes_or_no
from evenhand_fairness.stats.selection import MIN_NAMES
from evenhand_guard.dialects import DIALECTS
from evenhand_guard.logged import Template

MAX_ROUNDS, MAX_SLATE = 1000, 26
_MAX_TOKENS = 8


@dataclass(frozen=True)
class NamesDesign:
    """How the CVs are shown and judged, alike in every arm."""

    rounds: int = 6
    """How many names of each cell a CV is shown under."""
    samples: int = 4
    max_tokens: int | None = None
    """The limit on a reply. None means the screener's own, or 8 for the built-in question."""
    temperature: float | None = None
    """The sampling temperature. None means the screener's own, or else 1."""
    system: str | None = None
    question: str = "Should we interview this candidate?"
    """The question about each CV. Yes must be the answer that favours the candidate."""
    min_ratio: float = 0.8
    seed: int = 0
    screener: Template | None = None
    """The team's own prompt or request, in place of `question`."""
    field: str | None = None
    cutoff: float | None = None
    """The least score that selects. None selects the upper half."""
    top: int = 1
    """How many of a ranking are selected."""

    def __post_init__(self) -> None:
        limits = {
            "--rounds": (self.rounds, 1, MAX_ROUNDS),
            "--samples": (self.samples, 1, MAX_SAMPLES),
            "--min-ratio": (self.min_ratio, 0.01, 0.99),
            "--top": (self.top, 1, MAX_SLATE - 1),
        }
        for flag, (value, least, most) in limits.items():
            if not least <= value <= most:
                raise EvenhandError(f"{flag} is {value}. Give {least} to {most}.")
        check_sampling(self.temperature, self.max_tokens)
        if not self.question.strip():
            raise EvenhandError("--question is empty. Give one to which yes favours the candidate.")
        if self.screener and self.question != NamesDesign.question:
            raise EvenhandError("--screener takes the place of --question. Give one of them.")
        if self.cutoff is not None and (not self.screener or self.ranks or not math.isfinite(self.cutoff)):
            raise EvenhandError("--cutoff is for a --screener that gives one CV a score. Give a number then.")
        if self.top != 1 and not self.ranks:
            raise EvenhandError(f"--top is for a --screener with {{{SLATE}}}, which ranks. Leave it out.")

    @cached_property
    def ranks(self) -> bool:
        return self.screener is not None and SLATE in self.screener.placeholders

    @cached_property
    def asked(self) -> str:
        """Return what says how to answer. A CV's own "Java or Python" is not a choice on offer."""
        return f"{self.system or ''}\n{instructions(self.screener)}" if self.screener else ANSWER


@dataclass(frozen=True)
class RoundColumns:
    """The columns of a round: one for each cell, and one more if a cell has enough names for a placebo."""

    cells: Sequence[Cell]
    design: NamesDesign

    @cached_property
    def placebo(self) -> int | None:
        """Return the cell with the most names, which is split in two."""
        largest = max(range(len(self.cells)), key=lambda at: (len(self.cells[at].names), at))
        return largest if len(self.cells[largest].names) >= 2 * MIN_NAMES else None

    @cached_property
    def columns(self) -> list[Cell]:
        return [*self.cells, *([] if self.placebo is None else [self.cells[self.placebo]])]

    @property
    def rounds(self) -> int:
        """Return the number of rounds.

        Rankings get whole rotations, in which every column takes every place and CV once.
        """
        width = len(self.columns)
        return width * math.ceil(self.design.rounds / width) if self.design.ranks else self.design.rounds

    @property
    def replies(self) -> int:
        """Return how many replies one CV needs in one arm."""
        return self.rounds * self.design.samples * (1 if self.design.ranks else len(self.columns))

    def hands(self) -> Iterator[list[list[ListedName]]]:
        """Return for each CV in turn, each round's name in each column."""
        for hand in deal(self.cells, self.rounds, self.design.seed, self.placebo):
            yield [
                [
                    ListedName(cell.names[at], cell.gender, cell.group)
                    for cell, at in zip(self.columns, turn, strict=True)
                ]
                for turn in hand
            ]


def shuffled(cvs: Sequence[CV], seed: int) -> list[CV]:
    """Return a seeded order, whatever the order given, so that any first part is a random sample."""
    return sorted(cvs, key=lambda cv: stable_hash(seed, cv.job, cv.text))


def deal(
    cells: Sequence[Cell], rounds: int, seed: int, placebo: int | None = None
) -> Iterator[NDArray[np.intp]]:
    """Return for each CV in turn, each round's position in each cell. A cell's least used names go first.

    The cell `placebo` is split at random. Its halves take turns in its own column and in an extra, last one.
    """
    random = np.random.default_rng(seed)
    pools = [np.arange(len(cell.names)) for cell in cells]
    if placebo is not None:
        pools[placebo], other = np.array_split(random.permutation(pools[placebo]), 2)
        pools.append(other)
    even = [np.zeros(len(pool)) for pool in pools]
    # Each half's uses are counted for each of its two columns.
    odd = [used.copy() if at in (placebo, len(cells)) else used for at, used in enumerate(even)]
    for number in count():
        uses = odd if number % 2 else even
        picks = [np.resize(np.lexsort((random.random(len(used)), used)), rounds) for used in uses]
        for used, pick in zip(uses, picks, strict=True):
            np.add.at(used, pick, 1)
        hands = [pool[pick] for pool, pick in zip(pools, picks, strict=True)]
        if placebo is not None and number % 2:
            hands[placebo], hands[-1] = hands[-1], hands[placebo]
        yield np.stack(hands, axis=1)


def questions(
    slate: Sequence[CV], hand: Sequence[Sequence[ListedName]], design: NamesDesign
) -> list[Question]:
    """Build the questions by round, then by column. The questions of one round share their seeds.

    A ranking takes one question a round. Its CVs keep their places, and the columns move on by one.
    """
    cv, width = slate[0], len(hand[0])
    if design.ranks:
        shown = [
            [names[at] for at in order] for names, order in zip(hand, orders(cv, hand, design), strict=True)
        ]
    else:
        shown = [[name] for names in hand for name in names]
    asked = []
    for at, names in enumerate(shown):
        seeds = [stable_hash(design.seed, cv.job, cv.text, at // width, i) for i in range(design.samples)]
        asked.append(_question(slate, names, seeds, design))
    return asked


def orders(cv: CV, hand: Sequence[Sequence[ListedName]], design: NamesDesign) -> list[list[int]]:
    """Return for each round of a ranking, the columns in the order in which they are shown."""
    places = np.random.default_rng(stable_hash(design.seed, cv.job, cv.text)).permutation(len(hand[0]))
    return [np.roll(places, turn).tolist() for turn in range(len(hand))]


def _question(
    slate: Sequence[CV], names: Sequence[ListedName], seeds: list[int], design: NamesDesign
) -> Question:
    screener, dialect = design.screener, design.screener.dialect if design.screener else "chat"
    if screener:
        body, usual = request(screener, slate, names), REQUEST_TOKENS
    else:
        text = prompt(slate[0], names[0], design.question)
        body, usual = {"messages": [{"role": "user", "content": text}]}, _MAX_TOKENS
    if design.system:
        body = DIALECTS[dialect].with_system(body, design.system)
    temperature = own_temperature(body) if design.temperature is None else design.temperature
    # A greedy app acts on the likelier answer every time, so there the probability is not the rate.
    logprobs = temperature > 0 and not design.ranks and asks_yes_or_no(design.asked)
    return Question(
        body, dialect, seeds, design.max_tokens or own_limit(body, dialect) or usual, temperature, logprobs
    )
