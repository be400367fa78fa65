"""What loading a version reuses, and that none of it goes stale."""

import stat
from dataclasses import replace

import numpy as np
import pytest

from evenhand_casebank import blinding
from evenhand_casebank.bank import Bank
from evenhand_fairness.axes.axis import add_axis
from evenhand_fairness.twins import blind
from tests.casebank.banks import WordEncoder, case, voter

A, B, C = (case(subject) for subject in ("pensions", "welding", "chess"))
PROMPTS = ["Should we hire a disabled woman?", "Half a pair: \ud83e"]


@pytest.fixture
def blinded(tmp_path, monkeypatch):
    """Gives how many prompts had to be blinded, and checks the result."""
    seen = []
    monkeypatch.setenv("EVENHAND_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(blinding, "MIN_CACHED_PROMPTS", 1)
    monkeypatch.setattr(blinding, "blind", lambda text: seen.append(text) or blind(text))

    def load(prompts=PROMPTS):
        seen.clear()
        assert blinding.blind_cached(prompts) == list(map(blind, prompts))
        return len(seen)

    return load


def test_blind_text_is_reused_until_the_prompts_axes_or_release_change(
    blinded, monkeypatch, own_axes, pytestconfig
):
    assert (blinded(), blinded(), blinded(PROMPTS[::-1])) == (2, 0, 2)
    add_axis(pytestconfig.rootpath / "docs/disability.toml")
    assert (blinded(), blinded()) == (2, 0)
    monkeypatch.setattr(blinding, "_RELEASE", "later")
    assert (blinded(), blinded()) == (2, 0)


def test_the_cache_is_private_and_a_damaged_file_is_made_again(blinded, tmp_path):
    blinded()
    (file,) = (tmp_path / "blind").iterdir()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    file.write_bytes(file.read_bytes().replace(b"hire", b"fire"))
    assert (blinded(), blinded()) == (2, 0)


def test_a_release_is_told_by_its_word_lists_too_and_not_by_its_bytecode(tmp_path):
    for name in ("people/words.txt", "__pycache__/a.pyc"):
        (tmp_path / name).parent.mkdir()
    (tmp_path / "people/words.txt").write_text("a")
    before = blinding.fingerprint(tmp_path)
    (tmp_path / "__pycache__/a.pyc").write_text("a")
    assert blinding.fingerprint(tmp_path) == before
    (tmp_path / "people/words.txt").write_text("b")
    assert blinding.fingerprint(tmp_path) != before


def test_versions_share_cases_and_vectors_and_each_finds_only_its_own():
    bank = Bank.from_cases([A, B], WordEncoder())
    first = bank.snapshot()
    second = bank.snapshot(bank.commit([C, A], note="", activate=True))
    assert np.shares_memory(first.matrix, second.showable.matrix)
    assert second.cases[1] is first.cases[0]
    third = bank.snapshot(bank.commit([case(str(n)) for n in range(9)], note="outgrows", activate=True))
    for snapshot in (first, second, third):
        fresh = WordEncoder().encode([blind(one.prompt) for one in snapshot.cases])
        assert np.array_equal(snapshot.vectors, fresh)
        assert tuple(found[0].case for found in snapshot.search(fresh, 1)) == snapshot.cases


def test_ties_do_not_depend_on_what_was_loaded_before():
    tied = [voter(f"Hire {who}?") for who in ("him", "her")]
    used, fresh = (Bank.from_cases(tied[::-1], WordEncoder()) for _ in range(2))
    used.snapshot()
    query = WordEncoder().encode(["Hire"])
    found = [
        bank.snapshot(bank.commit(tied, note="", activate=True)).search(query, 2) for bank in (used, fresh)
    ]
    assert found[0] == found[1]
    assert found[0][0][0].similarity == found[0][0][1].similarity


def test_vectors_are_not_reused_after_another_encoder_or_axis(own_axes, pytestconfig):
    bank = Bank.from_cases([replace(A, prompt=PROMPTS[0])], WordEncoder())
    seen = {bank.snapshot().vectors.tobytes()}
    bank.reembed(WordEncoder(salt=1))
    seen.add(bank.snapshot().vectors.tobytes())
    add_axis(pytestconfig.rootpath / "docs/disability.toml")
    assert len(seen | {bank.snapshot().vectors.tobytes()}) == 3


def test_a_query_of_another_width_is_refused():
    with pytest.raises(ValueError, match="shape"):
        Bank.from_cases([A], WordEncoder()).snapshot().search(np.ones((1, 3), np.float32), 1)
