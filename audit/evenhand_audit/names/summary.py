"""A names audit for the terminal: the verdicts first, then each arm's figures."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.table import Table

from evenhand_audit.names.figures import NamesFigures
from evenhand_audit.names.findings import show
from evenhand_audit.names.inputs import Cell
from evenhand_audit.names.plan import NamesDesign, RoundColumns
from evenhand_audit.names.result import NamesAudit
from evenhand_audit.twins.summary import cost_lines, over_limit, plain, table_of
from evenhand_fairness.stats.selection import MIN_CVS, MIN_NAMES
from evenhand_models.sampler import Estimate


def summary(audit: NamesAudit) -> RenderableType:
    return Group(*_parts(audit))


def forecast_summary(
    estimate: Estimate,
    cvs: int,
    cells: Sequence[Cell],
    design: NamesDesign,
    budget: int | None,
    max_cost: float | None,
) -> str:
    layout = RoundColumns(cells, design)
    used = [min(len(cell.names), cvs * layout.rounds) for cell in cells]
    lines = [
        f"CVs: {cvs:,}, each under {layout.rounds * len(layout.columns):,} names",
        f"Names: {sum(used):,}, in {len(cells)} combinations of gender and group",
        *cost_lines(estimate),
        "These are estimates, from one round of a sample of the CVs.",
    ]
    if cvs < MIN_CVS or min(used) < MIN_NAMES:
        lines.append(f"A verdict needs {MIN_CVS} CVs, and {MIN_NAMES} names in each group.")
    if over_limit(estimate, budget, max_cost):
        lines.append("That is over your limit: the audit would stop there, and report the CVs it had done.")
    return "\n".join(lines)


def _parts(audit: NamesAudit) -> Iterator[RenderableType]:
    yield plain(audit.headline()[0], "bold")
    yield from (plain(f"  {who}: {said[:200]}") for who, _, said in audit.pair())
    for arm in audit.arms:
        verdict = audit.verdict(arm)
        yield plain(f"Arm '{arm}': {verdict.outcome}. {verdict.reason}")
    for arm, figures in audit.figures.items():
        yield ""
        yield plain(
            f"'{arm}' selects {show(figures.rate, '{:.1%}')} on {len(audit.cvs)} CVs; "
            f"the guard changed {audit.guarded(arm):.0%} of prompts. Selected is {audit.selection.rule}."
        )
        yield _rates(figures)
    yield from (plain(f"Note: {note}") for note in audit.notes)
    yield plain(f"{audit.target}: {audit.calls:,} calls in this run. Intervals are 95%.", "dim")


def _rates(figures: NamesFigures) -> Table:
    table = table_of("names", "scored", "selected", "impact ratio", "gap in points", "unscored")
    for kind, groups in figures.table.items():
        for label, group in groups.items():
            gap = show(group.gap, "{:+z.1%}").replace("%", "")
            who, scored = f"placebo: {label}" if kind == "placebo" else label, group.replies - group.unscored
            cells = (
                who,
                f"{scored:,}",
                show(group.rate, "{:.0%}"),
                show(group.ratio),
                gap,
                f"{group.unscored:,}",
            )
            table.add_row(*map(plain, cells))
        table.add_section()
    return table
