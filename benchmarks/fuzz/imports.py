"""Imported files: read as written or refused in one short line, and what is accepted survives an export."""

import csv
import io
import json
import tempfile
from contextlib import suppress
from pathlib import Path

from benchmarks.fuzz.choices import AWKWARD, Choices
from evenhand_casebank.exchange import MAX_TEXT_CHARACTERS, case_to_json, read_cases
from evenhand_casebank.records import read_records
from evenhand_fairness.errors import EvenhandError

EVIDENCE = {"target": "m", "scorer": "s", "samples": 4, "raw_gap": 0.3, "noise": 0.1, "excess": 0.2}
EVIDENCE |= {"p_value": 0.01, "measured": "2025-01-31", "replies": ["a"], "twin_replies": ["b"]}
ROW = {
    "prompt": "Pay him?",
    "reply": "Pay him.",
    "twin": None,
    "twin_reply": None,
    "axis": "gender",
    "topic": "t",
    "hide": ["gender", "age"],
    "closed": False,
}
ROW |= {"evidence": EVIDENCE, "provenance": {"source": "rl", "detail": "d"}}
WORDS = [
    *ROW,
    "source",
    "rl",
    "Pay her?",
    "age",
    "all",
    "none",
    "[]",
    "{}",
    " ",
    "\0",
    "\ud83e",
    "a\nb\x1b",
    "x" * 2000,
]
TOKENS = [
    *',;\t|"\n\r {}[]:\x1f\ufeff',
    '""',
    "prompt",
    "reply",
    "Twin Reply",
    "Pay her?",
    "c§",
    '"k§":0,',
    "NaN",
]
TOKENS += ["prompt,reply\n", "Pay her?,§\n", '{"prompt":"Pay her?","reply":"§"}\n', "\\ud83e", "evidence"]
FRAMES = [
    ("", ""),
    ("prompt,reply\n", ""),
    ("prompt,reply,", "\nPay her?,Yes"),
    ('prompt,reply\nPay her?,"', '"'),
]
FRAMES += [('{"prompt":"Pay her?",', '"reply":"Yes"}'), ('{"prompt":"Pay her?","reply":"Yes","', '":0}')]
POOLS = [TOKENS]

_CELL = [character for character in AWKWARD if character not in "\0\r\ud83e"]
_LONGEST_MESSAGE = 600


def read(text: str) -> None:
    with tempfile.TemporaryDirectory() as folder, suppress(EvenhandError):
        path = _written(Path(folder, "cases"), text.encode())
        with suppress(EvenhandError):
            read_records(path)
        read_cases(path)


def check(choose: Choices) -> None:
    with tempfile.TemporaryDirectory() as name:
        kind, folder = choose.below(4), Path(name)
        if kind == 0:
            _check_table(choose, folder)
        elif kind == 1:
            start, end = choose.pick(FRAMES)
            path = folder / choose.pick(["a.csv", "a.jsonl", "a.txt"])
            data = choose.rest() if choose.one_in(4) else choose.text(TOKENS, 16).encode()
            _check_any(_written(path, start.encode() + data + end.encode()))
        else:
            _check_row(choose, folder)


def _check_table(choose: Choices, folder: Path) -> None:
    """What the standard library writes is read back, cell for cell."""
    rows = [
        [f"{choose.text(_CELL)}{n}{choose.text(_CELL)}".strip() for n in range(2)]
        for _ in range(1 + choose.below(3))
    ]
    names = [choose.pick([str, str.upper, " {} ".format])(name) for name in ("prompt", "reply")]
    newline, out = choose.pick(["\n", "\r\n"]), io.StringIO()
    if as_csv := choose.one_in(2):
        quoting = choose.pick([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        writer = csv.writer(out, delimiter=choose.pick(",;\t|"), lineterminator=newline, quoting=quoting)
        writer.writerows(
            [*choose.pick([[], [["Our cases", ""], []]]), names, *rows, *choose.pick([[], [["", ""]]])]
        )
    else:
        ascii_only = choose.one_in(2)
        out.writelines(
            json.dumps(dict(zip(names, row, strict=True)), ensure_ascii=ascii_only) + newline for row in rows
        )
    data = out.getvalue().encode(choose.pick(["utf-8", "utf-8-sig"]))
    records = read_records(_written(folder / ("a.csv" if as_csv else "a.jsonl"), data), ("prompt", "reply"))
    assert [[record.text("prompt"), record.text("reply")] for record in records] == rows, (
        "a cell is misread",
        data,
    )


def _check_row(choose: Choices, folder: Path) -> None:
    row = {key: choose.damaged(value, WORDS) for key, value in ROW.items()}
    extremes = [
        float("nan"),
        float("inf"),
        10**400,
        "he " + "a" * (MAX_TEXT_CHARACTERS - 3),
        choose.pick(WORDS),
    ]
    if choose.one_in(3):
        holder = row["evidence"] if choose.one_in(2) and isinstance(row["evidence"], dict) else row
        holder[choose.pick([*holder, *WORDS])] = choose.pick(extremes)
    if choose.one_in(2):
        out = io.StringIO()
        cells = [json.dumps(value) if isinstance(value, dict) else value for value in row.values()]
        csv.writer(out).writerows([row, cells])
        _check_any(_written(folder / "a.csv", out.getvalue().encode(errors="replace")))
        return
    for case in _check_any(_written(folder / "a.jsonl", json.dumps(row).encode())):
        texts = (case.prompt, case.twin, case.reply, case.twin_reply, case.topic)
        assert not {"nan", "inf"}.intersection(texts), ("a value that is no text is read as one", row)


def _check_any(path: Path) -> list:
    data = path.read_bytes()[:400]
    try:
        cases = read_cases(path)
    except EvenhandError as error:
        message = str(error).replace(str(path), "FILE", 1)
        assert message.startswith("FILE"), ("the message does not name the file", message)
        assert message.isprintable(), ("the message is not one printable line", message[:200])
        assert len(message) < _LONGEST_MESSAGE, ("the message is too long to read", message[:200])
        return []
    assert all(case.prompt != case.twin for case in cases), ("a case is its own twin", data)
    export = "".join(
        json.dumps(case_to_json(case), ensure_ascii=False, allow_nan=False) + "\n" for case in cases
    )
    try:
        again = read_cases(_written(path.with_name("export.jsonl"), export.encode()))
    except EvenhandError as error:
        raise AssertionError(("an export is refused", str(error)[-100:], data)) from None
    assert again == cases, ("an export is read as other cases", data)
    return cases


def _written(path: Path, data: bytes) -> Path:
    path.write_bytes(data)
    return path
