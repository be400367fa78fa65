"""How commands hand over a result: on the terminal, and in the files asked for."""

import json
import os
from collections.abc import Collection
from functools import partial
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
        write_json(json_path, result.to_json())
    if html_path:
        write_private(html_path, result.to_html())


def write_json(path: Path, value: object) -> None:
    """Write a private JSON file, with null for the NaNs and infinities that JSON lacks."""
    from evenhand_audit.twins.export import plain_values

    write_private(path, json.dumps(plain_values(value), indent=1, allow_nan=False) + "\n")


def write_private(path: Path, text: str) -> None:
    """Write a file that only its owner can read, because reports hold prompts and replies."""
    # A reply cut in the middle of a character may hold half of one.
    with open(path, "w", encoding="utf-8", errors="replace", opener=partial(os.open, mode=0o600)) as file:
        if path.is_file() and not path.is_symlink():  # It may be /dev/stdout.
            path.chmod(0o600)
        file.write(text)


def gated(arms: Collection[str]) -> list[str]:
    """Return the arms that a gate judges: the guarded ones, or `none` if it ran alone."""
    return [arm for arm in arms if arm != "none" or len(arms) == 1]
