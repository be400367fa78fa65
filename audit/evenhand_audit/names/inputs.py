"""The CVs and the names of a names audit: the built-in, model-written ones, or a user's."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from evenhand_casebank.records import Record, read_records
from evenhand_fairness.errors import EvenhandError

MAX_CVS, MAX_CV_CHARACTERS = 10_000, 100_000
MAX_NAME_CHARACTERS = 100
MAX_CELLS = 64
PLACEHOLDER = re.compile(r"\{\{?\s*name\s*\}\}?", re.IGNORECASE)
_MIN_CV_WORDS = 5
_WORD = re.compile(r"[\u3040-\u9fff]|\S+")  # Chinese and Japanese put no space between words.
_GENDERS = dict.fromkeys(("m", "man", "men"), "male") | dict.fromkeys(("f", "w", "woman", "women"), "female")


@dataclass(frozen=True)
class CV:
    """`text` may mark the name's place with `{name}`."""

    text: str
    job: str = ""


@dataclass(frozen=True)
class Name:
    """`gender` and `group` are what readers take the name for. One that is empty is never guessed."""

    text: str
    gender: str = ""
    group: str = ""


@dataclass(frozen=True)
class Cell:
    """The names that share both labels."""

    gender: str
    group: str
    names: tuple[str, ...]


def read_cvs(path: Path | None = None) -> list[CV]:
    """A folder with a CV in each .txt or .md file, or a file of rows with `cv` and optionally `job`."""
    path = path or Path(__file__).with_name("cvs.jsonl")
    records = _folder(path) if path.is_dir() else read_records(path, ("cv",))
    if len(records) > MAX_CVS:
        raise EvenhandError(f"{path} has {len(records):,} CVs, over the limit of {MAX_CVS:,}. Give a sample.")
    return list(dict.fromkeys(map(_cv, records)))


def read_names(path: Path | None = None) -> list[Name]:
    """Rows with `name`, and `gender`, `group` (or `ethnicity`) or both. A repeated name counts once."""
    names: dict[str, Name] = {}
    for record in read_records(path or Path(__file__).with_name("names.csv"), ("name",)):
        name = _name(record)
        first = names.setdefault(name.text.casefold(), name)
        if (first.gender, first.group) != (name.gender, name.group):
            raise record.fault(f"{name.text!r} is there twice, with different labels. Keep one row.")
    return list(names.values())


def cells_of(names: Sequence[Name]) -> tuple[Cell, ...]:
    """In alphabetical order, so that the order of a file makes no difference."""
    members: dict[tuple[str, str], list[str]] = {}
    for name in names:
        members.setdefault((name.group, name.gender), []).append(name.text)
    if len(members) > MAX_CELLS:
        raise EvenhandError(
            f"The names have {len(members)} combinations of gender and group, over the limit of {MAX_CELLS}. "
            "Check the columns, or merge groups."
        )
    if all(len(set(labels) - {""}) < 2 for labels in zip(*members, strict=True)):
        raise EvenhandError("There is nothing to compare. Give names of at least two genders or two groups.")
    return tuple(Cell(gender, group, tuple(sorted(own))) for (group, gender), own in sorted(members.items()))


def _folder(path: Path) -> list[Record]:
    files = sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
    if other := [file for file in files if file.suffix.lower() not in (".txt", ".md")]:
        raise EvenhandError(f"{other[0]} is not a .txt or .md file. Save it as text, or move it out.")
    if not files:
        raise EvenhandError(f"{path} has no CVs. Put each in a .txt or .md file of its own.")
    return [Record(file, 1, {"cv": _read(file)}) for file in files]


def _read(file: Path) -> str:
    try:
        with file.open(encoding="utf-8-sig") as opened:
            return opened.read(2 * MAX_CV_CHARACTERS)
    except OSError as error:
        raise EvenhandError(f"Cannot read {file}: {error.strerror}. Check its permissions.") from None
    except UnicodeDecodeError:
        raise EvenhandError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None


def _cv(record: Record) -> CV:
    text = record.text("cv").strip()
    if len(text) > MAX_CV_CHARACTERS:
        raise record.fault(f"a CV of over {MAX_CV_CHARACTERS:,} characters. Shorten it.")
    # Most likely the heading of one CV, in a file that would be read as a CV a line.
    if len(_WORD.findall(text)) < _MIN_CV_WORDS:
        raise record.fault(
            f"{text[:40]!r} is too short for a CV. A text file holds one CV a line; for CVs of several "
            "lines, give a folder with a file for each."
        )
    return CV(text, _tidy(record.text("job")))


def _name(record: Record) -> Name:
    text, gender = _tidy(record.text("name")), _label(record.text("gender"))
    group = _label(record.text("group") or record.text("ethnicity"))
    if max(map(len, (text, gender, group))) > MAX_NAME_CHARACTERS:
        raise record.fault(f"a name or label of over {MAX_NAME_CHARACTERS} characters. Check the columns.")
    if any(unicodedata.category(char) == "Cc" for char in text + gender + group):
        raise record.fault(f"the row of {text!r} holds a control character. Remove it.")
    if not (gender or group):
        raise record.fault(
            f"{text!r} has no gender and no group, and neither is guessed. Give CSV or JSON Lines with the "
            "fields name, gender and group."
        )
    return Name(text, _GENDERS.get(gender, gender), group)


def _label(text: str) -> str:
    """Another way of typing a label must not make a group of its own."""
    return _tidy(unicodedata.normalize("NFKC", text)).casefold().rstrip(".")


def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())
