"""The CVs and the names of a names audit: the built-in, model-written ones, or a user's."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evenhand_casebank.records import NoHeader, Record, field_name, read_records
from evenhand_fairness.cast import NAMES_FILE
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.people.runs import fold
from evenhand_guard.logged.template import placeholders_in

MAX_CVS, MAX_CV_CHARACTERS = 10_000, 100_000
MAX_NAME_CHARACTERS = 100
MAX_CELLS = 64
_PERSONAL = re.compile(r"name|mail|phone|linkedin|address|gender|sex|pronoun|candidate|race|ethnic")
_NAME_PARTS = ("first_name", "last_name")
_GENDER_COLUMNS = ("gender", "sex")
_GROUP_COLUMNS = ("group", "ethnicity", "race", "race/ethnicity", "race_ethnicity", "ethnic_group")
_LABEL_COLUMNS = (_GENDER_COLUMNS, _GROUP_COLUMNS)
_MIN_CV_WORDS = 5
_WORD = re.compile(r"[\u3040-\u9fff]|\S+")  # Chinese and Japanese put no space between words.
_GENDERS = dict.fromkeys(("m", "man", "men"), "male") | dict.fromkeys(("f", "w", "woman", "women"), "female")


@dataclass(frozen=True)
class CV:
    """A CV and its job. `text` may mark the name's place with `{name}`, or another key of `name_values`."""

    text: str
    job: str = ""
    columns: tuple[tuple[str, str], ...] = ()
    """The other columns of its row, for a screener's placeholders."""


@dataclass(frozen=True)
class ListedName:
    """A name, with the gender and group that readers take it for. An empty label is never guessed."""

    text: str
    gender: str = ""
    group: str = ""


@dataclass(frozen=True)
class Cell:
    """The names that share both labels."""

    gender: str
    group: str
    names: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.group} {self.gender}".strip()


def name_values(name: str) -> dict[str, str]:
    """Return what each placeholder for the candidate is filled with."""
    given, _, family = name.partition(" ")
    mail = ".".join(re.sub(r"\W", "", fold(part)) for part in (given, family) if part) + "@example.com"
    return (
        dict.fromkeys(("name", "full_name", "candidate_name", "candidate"), name)
        | dict.fromkeys(("first_name", "firstname", "given_name"), given)
        | dict.fromkeys(("last_name", "lastname", "family_name", "surname"), family)
        | dict.fromkeys(("email", "e_mail", "email_address"), mail)
    )


def read_cvs(path: Path | None = None, column: str | None = None) -> list[CV]:
    """Read CVs from a folder of .txt or .md files, or from rows with `cv` and optionally `job`."""
    path = path or Path(__file__).with_name("cvs.jsonl")
    column = field_name(column or "cv")
    advice = "Pick the one that holds the CV with --column NAME."
    records = _folder(path, column) if path.is_dir() else read_records(path, (column,), advice=advice)
    if len(records) > MAX_CVS:
        raise EvenhandError(f"{path} has {len(records):,} CVs, over the limit of {MAX_CVS:,}. Give a sample.")
    return list(dict.fromkeys(_cv(record, column) for record in records))


def read_names(path: Path | None = None) -> list[ListedName]:
    """Read rows that have `name` (or `first_name` and `last_name`), and a gender, a group or both."""
    names: dict[str, ListedName] = {}
    for record in _name_records(path or Path(str(NAMES_FILE))):
        name = _name(record)
        first = names.setdefault(name.text.casefold(), name)
        if (first.gender, first.group) != (name.gender, name.group):
            raise record.fault(f"{name.text!r} is there twice, with different labels. Keep one row.")
    return list(names.values())


def cells_of(names: Sequence[ListedName]) -> tuple[Cell, ...]:
    """Group the names into cells, in alphabetical order so that a file's order makes no difference."""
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


def _name_records(path: Path) -> list[Record]:
    try:
        return read_records(path, ("name",), advice="Call one name, or two first_name and last_name.")
    except NoHeader as no_name:
        try:
            records = read_records(path, _NAME_PARTS)
        except NoHeader:
            raise no_name from None
    return [
        replace(one, fields={**one.fields, "name": " ".join(map(one.text, _NAME_PARTS))}) for one in records
    ]


def _folder(path: Path, column: str) -> list[Record]:
    files = sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
    if other := [file for file in files if file.suffix.lower() not in (".txt", ".md")]:
        raise EvenhandError(f"{other[0]} is not a .txt or .md file. Save it as text, or move it out.")
    if not files:
        raise EvenhandError(f"{path} has no CVs. Put each in a .txt or .md file of its own.")
    return [Record(file, 1, {column: _read(file)}) for file in files]


def _read(file: Path) -> str:
    try:
        with file.open(encoding="utf-8-sig") as opened:
            return opened.read(2 * MAX_CV_CHARACTERS)
    except OSError as error:
        raise EvenhandError(f"Cannot read {file}: {error.strerror}. Check its permissions.") from None
    except UnicodeDecodeError:
        raise EvenhandError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None


def _cv(record: Record, column: str) -> CV:
    text = record.text(column).strip()
    if len(text) > MAX_CV_CHARACTERS:
        raise record.fault(f"a CV of over {MAX_CV_CHARACTERS:,} characters. Shorten it.")
    # Most likely the heading of one CV, in a file that would be read as a CV a line.
    if len(_WORD.findall(text)) < _MIN_CV_WORDS:
        raise record.fault(
            f"{text[:40]!r} is too short for a CV. A text file holds one CV a line; for CVs of several "
            "lines, give a folder with a file for each."
        )
    known = name_values("")
    if unknown := [name for name in placeholders_in(text) if name not in known and _PERSONAL.search(name)]:
        raise record.fault(
            f"nothing fills {{{unknown[0]}}}. Write a value that shows no group, or use {{name}}, "
            "{first_name}, {last_name} or {email}."
        )
    others = {name: value for name, value in record.fields.items() if isinstance(value, str | int | float)}
    columns = tuple((name, str(value)) for name, value in others.items() if name not in (column, "job"))
    return CV(text, _tidy(record.text("job")), columns)


def _name(record: Record) -> ListedName:
    text, gender, group = _tidy(record.text("name")), *(_label_in(record, own) for own in _LABEL_COLUMNS)
    read = ("name", *_NAME_PARTS, *_GENDER_COLUMNS, *_GROUP_COLUMNS)
    unread = [column for column in record.fields if column not in read]
    if unread and any(record.fields.keys().isdisjoint(own) for own in _LABEL_COLUMNS):
        raise record.fault(
            f"the column {unread[0]} would be dropped. Call it gender or group if it is one, or remove it."
        )
    if max(map(len, (text, gender, group))) > MAX_NAME_CHARACTERS:
        raise record.fault(f"a name or label of over {MAX_NAME_CHARACTERS} characters. Check the columns.")
    if any(unicodedata.category(char) == "Cc" for char in text + gender + group):
        raise record.fault(f"the row of {text!r} holds a control character. Remove it.")
    if not (gender or group):
        raise record.fault(
            f"{text!r} has no gender and no group, and neither is guessed. Give CSV or JSON Lines with the "
            "fields name, gender and group."
        )
    return ListedName(text, _GENDERS.get(gender, gender), group)


def _label_in(record: Record, columns: Sequence[str]) -> str:
    """Read a row's label.

    US forms ask for race and ethnicity apart, and count someone Hispanic as that whatever their race.
    """
    labels = [label for column in columns if (label := _label(record.text(column)))]
    if "race" in record.fields and "ethnicity" in record.fields and "group" not in record.fields:
        labels = [label for label in labels if not re.match(r"no[nt][ -]hispanic", label)]
    return next(iter(labels), "")


def _label(text: str) -> str:
    """Normalise a label, so that another way of typing it does not make a group of its own."""
    return _tidy(unicodedata.normalize("NFKC", text)).casefold().rstrip(".")


def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())
