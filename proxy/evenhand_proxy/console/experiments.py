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
from evenhand_proxy.errors import ProxyError
from evenhand_proxy.experiments.design import name_of
from evenhand_proxy.experiments.report import Report
from evenhand_proxy.experiments.results import AlreadyStopped, Results


@dataclass(frozen=True)
class TimePlot:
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
    settings = visit.relay.settings
    paged = visit.paged(_results(visit).experiments() if settings.events_file else [])
    return page("experiments.html", paged=paged, is_set=bool(settings.experiment), live=name_of(settings))


def show(visit: Visit) -> Response:
    """Show a report. By default, the plot is of the outcome that the headline is about."""
    results, name, asked = _results(visit), visit.text("name"), visit.text("plot")
    report = results.report(name, asked or None, harm_first=True)
    return page(
        "experiment.html",
        report=report,
        is_live=name == name_of(visit.relay.settings),
        plotted=next((outcome for outcome in report.outcomes if outcome.name == report.plotted), None),
        bands=_plots(report),
        is_bounded=_is_bounded,
    )


def stop(visit: Visit) -> Response:
    name, results = visit.text("name"), _results(visit)
    if name != name_of(visit.relay.settings):
        raise ProxyError(
            409, "not_live", f"This proxy does not run {name}, so stopping it would change nothing here."
        )
    if not visit.text("sure"):
        raise EvenhandError("Stopping cannot be undone. Go back, and tick the box that says so.")
    try:
        results.stop(name, visit.text("serve") or None, may_overrule=False)
    except AlreadyStopped as error:
        raise ProxyError(409, "already_stopped", str(error)) from None
    return redirect(f"experiments/{name}")


def _results(visit: Visit) -> Results:
    if (path := visit.relay.settings.events_file) is None:
        raise EvenhandError("This proxy records nothing. Set [experiment] or events in evenhand.toml.")
    return Results(path)


def _plots(report: Report) -> list[TimePlot]:
    alone = len(report.experiment.arms) == 1
    points: dict[str, list[tuple[datetime, Interval]]] = {arm: [] for arm in report.experiment.arms}
    for point in report.timeline:
        for arm, figure in point.arms.items():
            interval = figure.level if alone else figure.change
            if interval and _is_bounded(interval):
                points[arm].append((point.time, interval))
    return [TimePlot(arm, found) for arm, found in points.items() if found]


def _is_bounded(interval: Interval) -> bool:
    return all(map(math.isfinite, (interval.mean, interval.low, interval.high)))
