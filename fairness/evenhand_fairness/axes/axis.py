"""The axes in use: the built-in ones, and those that a user adds for the life of the process."""

import hashlib
import os
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

from evenhand_fairness.axes.ages import NUMBER_WORDS, UNIT_WORDS
from evenhand_fairness.axes.axis_file import Axis, Phrase, parse_axis
from evenhand_fairness.axes.english import FUNCTION_WORDS
from evenhand_fairness.axes.gender import load_gender
from evenhand_fairness.errors import EvenhandError

__all__ = [
    "AXES",
    "Axis",
    "Lexicon",
    "add_axes",
    "add_axis",
    "axes_fingerprint",
    "axis_files",
    "axis_names",
    "lexicon",
    "load_axis",
    "use_axis",
]

AXES = ("gender", "ethnicity", "age", "religion")
"""The built-in axes. `axis_names` has a user's own too."""
_LARGEST_FILE = 200_000


@dataclass(frozen=True, slots=True)
class Lexicon:
    """The words of all axes, arranged for one pass over a text."""

    axes: Mapping[str, Axis]
    files: Mapping[str, Path]
    fingerprint: str
    phrases: Mapping[str, list[tuple[Phrase, Axis]]]
    """The listed phrases by their first word, longest first."""
    cues: frozenset[str]
    """A text with none of these mentions no axis but gender."""
    words: frozenset[str]
    """Every word that a swap may write or remove, less function words."""


_extended: Lexicon | None = None
_adding = threading.Lock()


def lexicon() -> Lexicon:
    return _extended or _built_in()


def axis_names() -> tuple[str, ...]:
    """Return the built-in axes, then those that were added."""
    return tuple(lexicon().axes)


def load_axis(name: str) -> Axis:
    """Return the axis of this name."""
    if name not in lexicon().axes:
        raise EvenhandError(
            f"There is no axis {name!r}. Choose from: {', '.join(axis_names())}. "
            "For one of your own, list its .toml file in the setting axes."
        )
    return lexicon().axes[name]


def use_axis(name_or_file: str) -> str:
    """Return the name of the axis that `--axis` gives. A .toml file is added first."""
    if name_or_file.lower().endswith(".toml") or os.sep in name_or_file:
        return add_axis(name_or_file)
    return load_axis(name_or_file).name


def add_axis(file: str | os.PathLike[str]) -> str:
    """Add the axis in this file to twins and blind text, for the whole process, and return its name.

    Adding it again changes nothing. Add it before opening a guard, whose vectors are of blind text.

    Args:
        file: A TOML file in the format of docs/reference/axes.md.

    Raises:
        EvenhandError: The file cannot be read, has a fault, or clashes with another axis.
    """
    global _extended
    path = Path(file).expanduser().absolute()
    try:
        source = _read(path)
        axis = parse_axis(source, path.stem)
        with _adding:
            old = lexicon()
            if old.axes.get(axis.name) != axis:
                _refuse_clash(axis, old)
                digest = hashlib.sha256(f"{old.fingerprint} {axis.name} {source}".encode()).hexdigest()
                _extended = _arrange([*old.axes.values(), axis], {**old.files, axis.name: path}, digest[:16])
    except EvenhandError as error:
        raise EvenhandError(f"Cannot use the axis file {file}. {error}") from None
    return axis.name


def add_axes(paths: Iterable[str | os.PathLike[str]]) -> None:
    """Add each axis file. A child process calls this with its parent's `axis_files()`."""
    for path in paths:
        add_axis(path)


def axis_files() -> tuple[Path, ...]:
    """Return the files that were added, as absolute paths."""
    return tuple(lexicon().files.values())


def axes_fingerprint() -> str:
    """Return a digest of the added axes, which belongs in the key of whatever is cached about a text."""
    return lexicon().fingerprint


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise EvenhandError(f"It is larger than {_LARGEST_FILE:,} bytes. Shorten its lists.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise EvenhandError(f"{error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise EvenhandError("It is not UTF-8 text. Save it as UTF-8.") from None


def _refuse_clash(axis: Axis, old: Lexicon) -> None:
    if axis.name in old.axes:
        raise EvenhandError(
            f"A different axis is already called {axis.name!r}. Give this one another name; "
            "if you edited the file, start the program again."
        )
    for other in old.axes.values():
        if shared := sorted(axis.words.keys() & other.words.keys()):
            raise EvenhandError(f"{' '.join(shared[0])!r} belongs to the axis {other.name}. Take it out.")
    if numbers := sorted(words for words in axis.words if words[0] in NUMBER_WORDS):
        raise EvenhandError(f"{numbers[0][0]!r} belongs to the axis age. Take it out.")


@cache
def _built_in() -> Lexicon:
    gender = load_gender()
    male, female = gender.groups
    axes = [Axis("gender", gender.groups, ((male, female),), gender.vetoes)]
    for name in AXES[1:]:
        axes.append(parse_axis(files(__package__).joinpath(f"{name}.toml").read_text(encoding="utf-8"), name))
    return _arrange(axes, {}, "")


def _arrange(axes: list[Axis], paths: Mapping[str, Path], fingerprint: str) -> Lexicon:
    listed = sorted(((words, axis) for axis in axes for words in axis.words), key=lambda item: -len(item[0]))
    phrases: dict[str, list[tuple[Phrase, Axis]]] = {}
    for words, axis in listed:
        phrases.setdefault(words[0], []).append((words, axis))
    cues = NUMBER_WORDS | {next(word for word in words if word not in FUNCTION_WORDS) for words, _ in listed}
    every = (NUMBER_WORDS | UNIT_WORDS | {word for words, _ in listed for word in words}) - FUNCTION_WORDS
    named = {axis.name: axis for axis in axes}
    return Lexicon(named, paths, fingerprint, phrases, cues, every.union(load_gender().keys))
