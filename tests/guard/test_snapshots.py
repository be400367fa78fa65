import pytest

from evenhand_casebank.bank import Bank
from evenhand_fairness.errors import EvenhandError
from evenhand_guard.guard import Guard
from evenhand_guard.policy import Policy
from tests.casebank.banks import WordEncoder, case, voter

A, B, C = (case(subject) for subject in ("pensions", "welding", "chess"))
BODY = {"messages": [{"role": "user", "content": A.prompt}]}
POLICY = Policy(strategy="nearest", cutoff_with_axis=-1, cutoff_without_axis=-1)


def put(path, *versions):
    """Moves a new bank over `path`. Its last version is active."""
    with Bank(path.with_name("new.db"), encoder=WordEncoder(), create=True) as bank:
        for cases in versions:
            bank.commit(cases, note="", activate=True)
    path.with_name("new.db").replace(path)
    return path


def test_another_bank_with_the_same_version_numbers_is_noticed(tmp_path):
    path = put(tmp_path / "bank.db", [A], [B])
    guard = Guard(Bank(path, encoder=WordEncoder()), POLICY)
    guard.load(1, keep=True)

    def shown():
        return [guard.apply(BODY, version=version).decision.cases for version in (1, None)]

    assert (shown(), guard.reload()) == ([(A,), (B,)], False)
    put(path, [A], [C])
    assert (guard.reload(), guard.reload(), shown()) == (True, False, [(A,), (C,)])
    put(path, [B], [C])
    assert (guard.reload(), guard.holds(1), shown()) == (False, False, [(B,), (C,)])


def test_a_replacement_that_cannot_be_served_is_reported_at_each_look(tmp_path):
    path = put(tmp_path / "bank.db", [A])
    guard = Guard(Bank(path, encoder=WordEncoder()), POLICY)
    put(path, [voter("Hire?", ("height",))])
    for _ in range(2):
        with pytest.raises(EvenhandError, match="height"):
            guard.reload()
    assert guard.apply(BODY).decision.cases == (A,)


def test_pins_cannot_push_out_a_version_that_is_kept():
    bank = Bank.from_cases([A], WordEncoder())
    later = [bank.commit([case(str(number))], note="", activate=True) for number in range(11)]
    guard = Guard(bank, POLICY)
    guard.load(1, keep=True)
    for version in later:
        guard.apply(BODY, version=version)
    assert (guard.holds(1), guard.holds(2)) == (True, False)
