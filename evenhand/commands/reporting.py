"""How `audit` and `names` hand over a result: on the terminal, and in the files asked for."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from rich.console import RenderableType


class Result(Protocol):
    def to_json(self) -> dict[str, Any]: ...

    def to_html(self) -> str: ...


def report(result: Result, summary: "RenderableType", json_path: Path | None, html_path: Path | None) -> None:
    from rich.console import Console

    console = Console()
    if not console.is_terminal:
        # A log has no width, and a verdict on one line can be searched for.
        console.width = 1000
    console.print(summary)
    if json_path:
        json_path.write_text(json.dumps(result.to_json(), indent=1, allow_nan=False) + "\n", encoding="utf-8")
    if html_path:
        # A reply cut in the middle of a character may hold half of one.
        html_path.write_text(result.to_html(), encoding="utf-8", errors="replace")


def gated(arms: Collection[str]) -> list[str]:
    """The arms that a gate judges: the guarded ones, or `none` if it ran alone."""
    return [arm for arm in arms if arm != "none" or len(arms) == 1]
