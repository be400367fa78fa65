from dataclasses import replace
from importlib.resources import files

from evenhand_casebank.bank import Bank
from evenhand_casebank.case import Case, Provenance
from evenhand_casebank.exchange import read_cases
from evenhand_casebank.starter import read_starter_file, starter_cases, write_starter_file
from tests.casebank.banks import EVIDENCE, WordEncoder, case

FILES = sorted(file for file in files("evenhand_casebank.starter").iterdir() if file.name.endswith(".jsonl"))


def test_a_file_leaves_out_defaults_and_loses_nothing(tmp_path):
    cases = [
        Case.voting("What dose?", (), Provenance("model-written", "model-written")),
        case("a\u2028b", evidence=EVIDENCE, provenance=Provenance("rl", "model-written", "step 1")),
        case("tax", evidence=replace(EVIDENCE, replies=(), temperature=0.5), hide=("all",), closed=True),
        case("chess", reply="Practise.", twin_reply="Practise.", hide=()),
        case("golf", reply="Ask her.", twin_reply="Ask her."),
        case("darts", reply="", twin_reply=""),
    ]
    write_starter_file(tmp_path / "a.jsonl", cases)
    assert (
        (tmp_path / "a.jsonl")
        .read_text()
        .startswith('{"prompt":"What dose?","provenance":{"source":"model-written"},"hide":[]}\n')
    )
    assert read_starter_file(tmp_path / "a.jsonl") == read_cases(tmp_path / "a.jsonl") == cases


def test_the_shipped_files_pass_an_import_as_the_same_cases_and_hold_none_twice():
    assert tuple(case for file in FILES for case in read_cases(file)) == starter_cases()


def test_the_starter_bank_reads_like_any_other_and_claims_no_review():
    with Bank(encoder=WordEncoder()) as bank:
        last = bank.cases()[-1]
        assert [(made.number, made.size) for made in bank.versions()] == [(1, len(starter_cases()))]
        assert (bank.find(last.id), bank.pending(1), bank.reviews()) == ((1, last), (), [])
        bank.require_cases()
