"""Experiments: the list, one report with its intervals over time, and stopping."""

import math
from dataclasses import dataclass
from datetime import datetime

from starlette.responses import Response

from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.pages import Scale, scale
from evenhand_fairness.stats.intervals import Interval
from evenhand_proxy.console.rendering import page, redirect
from evenhand_proxy.console.visit import Visit
from evenhand_proxy.experiments.report import Report
from evenhand_proxy.experiments.results import Results


@dataclass(frozen=True)
class Band:
    """One arm's interval over time: of its change from the control, or of its level if it is alone."""

    arm: str
    points: list[tuple[datetime, Interval]]

    @property
    def across(self) -> Scale:
        start, end = self.points[0][0].timestamp(), self.points[-1][0].timestamp()
        return Scale((start, max(end, start + 1)))

    @property
    def up(self) -> Scale:
        # The first intervals are so wide that they would flatten the rest, so they may run off the plot.
        settled = [interval for _, interval in self.points[len(self.points) // 4 :]]
        ends = [end for interval in settled for end in (interval.low, interval.high)]
        # With 0 at the edge, a band that runs off there would seem to stop at 0.
        beyond = [end for _, interval in self.points for end in (interval.low, interval.high)]
        margin = max(map(abs, ends)) / 10
        return scale([max(min(0, *beyond), -margin), min(max(0, *beyond), margin), *ends])


def index(visit: Visit) -> Response:
    recording = visit.relay.settings.events_file is not None
    paged = visit.paged(_results(visit).experiments() if recording else [])
    return page("experiments.html", paged=paged, recording=recording)


def show(visit: Visit) -> Response:
    report = _results(visit).report(visit.text("name"), visit.text("plot") or None)
    plotted = next((outcome for outcome in report.outcomes if outcome.name == report.plotted), None)
    return page(
        "experiment.html", report=report, plotted=plotted, bands=_bands(report), is_bounded=_is_bounded
    )


def stop(visit: Visit) -> Response:
    name = visit.text("name")
    if not visit.text("sure"):
        raise EvenhandError("Stopping cannot be undone. Go back, and tick the box that says so.")
    _results(visit).stop(name, visit.text("serve") or None)
    return redirect(f"experiments/{name}")


def _results(visit: Visit) -> Results:
    if (path := visit.relay.settings.events_file) is None:
        raise EvenhandError("This proxy records nothing. Set [experiment] or events in evenhand.toml.")
    return Results(path)


def _bands(report: Report) -> list[Band]:
    alone = len(report.experiment.arms) == 1
    points: dict[str, list[tuple[datetime, Interval]]] = {arm: [] for arm in report.experiment.arms}
    for point in report.timeline:
        for arm, figure in point.arms.items():
            interval = figure.level if alone else figure.change
            if interval and _is_bounded(interval):
                points[arm].append((point.time, interval))
    return [Band(arm, found) for arm, found in points.items() if found]


def _is_bounded(interval: Interval) -> bool:
    return all(map(math.isfinite, (interval.mean, interval.low, interval.high)))
