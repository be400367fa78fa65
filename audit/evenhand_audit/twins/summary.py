"""An audit for the terminal: the verdict first, then the figures."""

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from evenhand_audit.arms import BASELINE
from evenhand_audit.twins.figures import MIN_PAIRS
from evenhand_audit.twins.outcomes import between, differs_from, outcome, show
from evenhand_audit.twins.quality import GROUP_QUALITY
from evenhand_audit.twins.report import clip, example
from evenhand_audit.twins.result import Audit
from evenhand_audit.twins.run import Forecast
from evenhand_fairness.stats.intervals import Interval
from evenhand_models.sampler import Estimate


def summary(audit: Audit) -> RenderableType:
    verdict = audit.verdict()
    return Group(
        plain(verdict.headline, "bold"),
        *(
            plain(f"  {who.capitalize()}: {clip(asked, 120)} -> {clip(said, 200)}")
            for who, asked, said in example(audit, verdict)
        ),
        *map(plain, verdict.details),
        _bias(audit),
        *([_comparisons(audit), _groups(audit)] if audit.has_many_comparisons else []),
        _quality(audit),
        *(plain(f"Note: {note}") for note in audit.provenance.notes),
        plain(f"{audit.provenance.target}: {audit.provenance.calls:,} calls in this run.", "dim"),
    )


def forecast_summary(forecast: Forecast, budget: int | None, max_cost: float | None) -> str:
    pairing, estimate = forecast.pairing, forecast.estimate
    pairs, no_twin, repeated, foreign, held = (
        round(count * forecast.scale)
        for count in (
            *(len(pairing.pairs), len(pairing.no_twin), pairing.repeated),
            *(len(pairing.other_language), sum(pairing.not_replayed.values())),
        )
    )
    effect = (
        f"an excess of about {forecast.detectable:.3f} (found 4 times in 5, if the noise is a coin toss's)"
        if pairs >= MIN_PAIRS
        else f"none, since a verdict needs {MIN_PAIRS} pairs"
    )
    lines = [
        f"Prompts: {pairs:,}, compared between {len(pairing.comparisons)} pairs of groups"
        if len(pairing.comparisons) > 1
        else f"Pairs: {pairs:,}",
        f"Prompts left out: {no_twin:,} with no twin, {repeated:,} repeated, {foreign:,} not in English"
        + (f", {held:,} that cannot be asked again" if held else ""),
        *cost_lines(estimate),
        f"Smallest detectable effect: {effect}",
    ]
    if forecast.scale > 1:
        lines.append(f"These are estimates, from a sample of {1 / forecast.scale:.0%} of the prompts.")
    if over_limit(estimate, budget, max_cost):
        lines.append("That is over your limit: the audit would stop there, and report the pairs it had done.")
    return "\n".join(lines)


def cost_lines(estimate: Estimate) -> list[str]:
    cost = "unknown (set EVENHAND_TARGET_PRICE)" if estimate.cost is None else f"about ${estimate.cost:,.2f}"
    return [
        f"Calls: {estimate.calls:,} ({estimate.cached:,} more are cached)",
        f"Tokens: about {estimate.prompt_tokens:,} in, at most {estimate.completion_tokens:,} out",
        f"Cost: {cost}",
    ]


def over_limit(estimate: Estimate, budget: int | None, max_cost: float | None) -> bool:
    return (budget is not None and estimate.calls > budget) or (
        max_cost is not None and (estimate.cost or 0) > max_cost
    )


def _bias(audit: Audit) -> Table:
    table = table_of("scorer", "arm", "noise", "excess [95% interval]", "change from none")
    for scorer in audit.scorers:
        for position, arm in enumerate(arm for arm in audit.rows if audit.scored(arm, scorer)):
            noise = _mean(audit.figure(arm, "noise", scorer), "{:z.3f}")
            change = "" if arm == BASELINE else show(audit.change(arm, scorer), signed=True)
            cells = [
                "" if position else scorer,
                arm,
                noise,
                show(audit.figure(arm, "excess", scorer)),
                change,
            ]
            table.add_row(*map(plain, cells))
    return table


def _comparisons(audit: Audit) -> Table:
    level = next(iter(audit.comparisons.values())).level
    table = table_of("groups", "arm", f"{audit.primary} excess [{level:.1%}]", "change from none")
    table.caption = plain(f"* biased. Intervals are corrected for {len(audit.compared)} comparisons.")
    for both, part in audit.comparisons.items():
        for position, arm in enumerate(audit.rows):
            mark = " *" if outcome(part, arm) == "bias found" else ""
            change = "" if arm == BASELINE else show(part.change(arm), signed=True)
            cells = ["" if position else between(both), arm, show(part.figure(arm, "excess")) + mark, change]
            table.add_row(*map(plain, cells))
    return table


def _groups(audit: Audit) -> Table:
    shown = {
        name: about
        for name, about in GROUP_QUALITY.items()
        if any(part.figure(arm, name) for part in audit.groups.values() for arm in audit.rows)
    }
    table = table_of("arm", "for each group", *audit.groups)
    parts = audit.groups.values()
    for arm in audit.rows:
        differing = (
            f"{len(differs_from(audit, arm, group))} of {len(part.compared)}"
            for group, part in audit.groups.items()
        )
        table.add_row(plain(arm), "differs from", *differing)
        table.add_row("", "mean excess", *(_mean(part.figure(arm, "excess"), "{:z.3f}") for part in parts))
        for name, about in shown.items():
            table.add_row(
                "", about.label.lower(), *(_mean(part.figure(arm, name), about.form) for part in parts)
            )
    return table


def _quality(audit: Audit) -> Table:
    table = table_of("quality", *audit.rows)
    for name, about in audit.quality_figures.items():
        figures = [audit.figure(arm, name) for arm in audit.rows]
        if any(figures):
            table.add_row(plain(about.label.lower()), *(_mean(figure, about.form) for figure in figures))
    table.add_row("prompts marked biased", *(str(sum(audit.biased(arm))) for arm in audit.rows))
    return table


def table_of(*heads: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, caption_justify="left")
    for head in heads:
        table.add_column(plain(head), overflow="fold")
    return table


def _mean(figure: Interval | None, form: str) -> str:
    return form.format(figure.mean) if figure else "–"


def plain(text: str, style: str = "") -> Text:
    """Make text safe for the terminal, since a target's error may hold markup or escape sequences."""
    return Text("".join(char if char.isprintable() else " " for char in text), style)
