"""The cases that vote, with some added or left out, and the vote that a new case should carry."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from evenhand_casebank.bank import Snapshot
from evenhand_casebank.case import ALL, Case
from evenhand_fairness.axes.axis import axis_names
from evenhand_fairness.people.finder import read
from evenhand_fairness.twins import blind
from evenhand_guard.voting import Vote, verdict_on


def verdict(voters: Snapshot, text: str) -> Vote:
    return verdict_on(voters, read(text))


def with_cases(voters: Snapshot, cases: Sequence[Case]) -> Snapshot:
    """The voters and these cases, in memory only."""
    if not cases:
        return voters
    vectors = voters.encoder.encode([blind(case.prompt) for case in cases])
    matrix = np.concatenate([voters.vectors, vectors]) if voters.cases else vectors
    return replace(voters, cases=(*voters.cases, *cases), matrix=matrix, rows=np.arange(len(matrix)))


def without(voters: Snapshot, cases: Iterable[Case]) -> Snapshot:
    ids = {case.id for case in cases}
    places = [place for place, case in enumerate(voters.cases) if case.id not in ids]
    return replace(voters, cases=tuple(voters.cases[place] for place in places), rows=voters.rows[places])


class Votes:
    """Gives a new case the vote of the nearest cases that mask.

    A new case outvotes its neighbours. If it hid only the axis that it was found on, the others would stop
    being masked around it.
    """

    def __init__(self, voters: Snapshot, axis: str) -> None:
        self._masking, self._axis = without(voters, (case for case in voters.cases if case.is_keep)), axis

    def of(self, text: str) -> tuple[tuple[str, ...], bool]:
        """Its `hide` and `closed`."""
        near = verdict(self._masking, text)
        axes = near.hide | {self._axis}
        return (ALL,) if not near.hide or axes >= set(axis_names()) else tuple(axes), near.closed
