"""A names audit as JSON, as CSV and as a page."""

import csv
import io
import math
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from evenhand_audit.names.figures import Group
from evenhand_audit.names.findings import line_of, show
from evenhand_audit.pages import render
from evenhand_audit.twins.export import plain_values
from evenhand_guard.dialects import DIALECTS

if TYPE_CHECKING:
    from evenhand_audit.names.result import NamesAudit

FORMAT = 1
_COLUMNS = (
    *("arm", "category", "group", "names", "cvs", "replies", "unscored", "selected"),
    *("selection_rate", "rate_low", "rate_high", "impact_ratio", "ratio_low", "ratio_high", "finding"),
)


def to_json(audit: "NamesAudit") -> dict[str, Any]:
    arms = {
        arm: {
            "verdict": asdict(audit.verdict(arm)),
            "guarded": audit.guarded(arm),
            "masked": audit.masked(arm),
        }
        | asdict(figures)
        for arm, figures in audit.figures.items()
    }
    provenance = {
        **{key: getattr(audit, key) for key in ("evenhand", "date", "target", "calls", "notes")},
        **asdict(audit.design),
        **{key: getattr(audit.example, key) for key in ("temperature", "max_tokens")},
        "arms": {name: arm.to_json() for name, arm in audit.arms.items()},
        "names": [asdict(cell) for cell in audit.cells],
    }
    cvs = [
        {"cv": cv.text, "job": cv.job, "arms": {arm: _showings(audit, arm, at) for arm in audit.arms}}
        for at, cv in enumerate(audit.cvs)
    ]
    said = {"headline": audit.headline()[0], "selected_is": audit.selection.rule}
    return {"format": FORMAT, **said, **plain_values({"arms": arms, "provenance": provenance, "cvs": cvs})}


def to_csv(audit: "NamesAudit") -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(_COLUMNS)
    for arm, figures in audit.figures.items():
        for kind, groups in figures.table.items():
            for label, group in groups.items():
                numbers = (group.selected, *asdict(group.rate).values(), *asdict(group.ratio).values())
                writer.writerow(
                    [
                        *map(_as_text, (arm, kind, label)),
                        *(group.names, group.cvs, group.replies, group.unscored),
                        *(
                            f"{number:z.4g}" if math.isfinite(number) and number < 1 else _whole(number)
                            for number in numbers
                        ),
                        _finding(group, audit.design.min_ratio),
                    ]
                )
    return out.getvalue()


def to_html(audit: "NamesAudit") -> str:
    lines: dict[tuple[str, str], list[tuple[str, object]]] = {}
    for arm, figures in audit.figures.items():
        for kind, groups in figures.table.items():
            for label, group in groups.items():
                lines.setdefault((kind, label), []).append(
                    (arm, None if math.isnan(group.ratio.mean) else group.ratio)
                )
    texts = DIALECTS[audit.example.dialect].contents(audit.example.body).texts
    return render(
        "names.html",
        audit=audit,
        show=show,
        line=line_of(audit.design.min_ratio),
        ratios=[(label, members) for (_, label), members in lines.items()],
        example="\n\n".join(one.text for one in texts if one.role != "schema"),
    )


def _showings(audit: "NamesAudit", arm: str, at: int) -> list[dict[str, Any]]:
    row, scores = audit.rows[arm][at], audit.selection.scores[arm][at]
    return [
        {
            "name": name.text,
            "decision": side.decision.outcome,
            "cases": side.decision.case_ids,
            "replies": [reply.text for reply in side.replies],
            "scores": scores[turn, column].tolist(),
        }
        for turn, names in enumerate(row.hand)
        for column, name in enumerate(names)
        for side in [row.side(turn, column)]
    ]


def _finding(group: Group, least: float) -> str:
    if group.ratio.high < least:
        return f"below {least:g}"
    return (
        f"at least {least:g}" if group.ratio.low >= least and not math.isnan(group.ratio.mean) else "unsure"
    )


def _whole(number: float) -> str:
    return f"{number:.1f}".removesuffix(".0") if math.isfinite(number) else ""


def _as_text(cell: str) -> str:
    """Escape a label that a spreadsheet would otherwise run as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell
