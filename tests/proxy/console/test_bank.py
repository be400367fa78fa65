import re
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from evenhand_casebank.bank import Bank
from evenhand_guard.guard import Guard
from tests.casebank.banks import WordEncoder, case, voter
from tests.proxy.console.consoles import HOSTILE, MARKUP, linked_cases, stage, words
from tests.proxy.mock_upstream import DEADLINE, wait_for
from tests.proxy.running import GIFTS, JOBS, JOBS_AGAIN, SENSITIVE


@pytest.fixture
def own(start_proxy, bank):
    return start_proxy(Guard(bank), bank_poll_interval=0.05)


def get(proxy, path, **query):
    return proxy.client.get(f"/evenhand/{path}", params=query)


def post(proxy, path, **fields):
    return proxy.client.post(f"/evenhand/bank/versions/{path}", data=fields, follow_redirects=True)


def test_search_by_meaning_by_words_and_by_id(proxy):
    assert linked_cases(get(proxy, "bank", q="a present for mum")) == [GIFTS.id, JOBS.id]
    assert linked_cases(get(proxy, "bank", q="a career for her")) == [JOBS.id, GIFTS.id]
    assert linked_cases(get(proxy, "bank", q="NURSE sister", by="words")) == [JOBS.id]
    assert linked_cases(get(proxy, "bank", q=GIFTS.id, by="words")) == [GIFTS.id]
    assert "No case matches" in words(get(proxy, "bank", q="zebra", by="words"))


def test_pages_hold_every_case_once_and_keep_the_search(start_proxy):
    cases = [case(f"item{number}", topic="odd & more" if number % 2 else "even") for number in range(45)]
    proxy = start_proxy(Guard(Bank.from_cases(cases, WordEncoder())))

    pages = [linked_cases(get(proxy, "bank", page=number)) for number in (1, 2, 3)]
    assert [case_id for page in pages for case_id in page] == [case.id for case in cases]
    assert linked_cases(get(proxy, "bank", page=99)) == pages[2]
    assert "page=2&amp;by=meaning&amp;topic=odd+%26+more" in get(proxy, "bank", topic="odd & more").text
    assert linked_cases(get(proxy, "bank", topic="odd & more", page=2)) == [cases[41].id, cases[43].id]


def test_a_staged_case_can_be_found_and_shows_its_evidence_and_what_it_hides(own, bank):
    version = stage(bank)
    assert linked_cases(get(own, "bank", version=version, q="advise")) == [HOSTILE.id]

    text = words(get(own, f"bank/cases/{HOSTILE.id}"))
    assert "0.250 : a raw gap of 0.350 less noise of 0.100, p = 0.004" in text
    assert f"Prompt rl Fair replies model-written Detail {MARKUP} Review pending" in text
    assert "not in the active version" in text
    assert r"\u202ehidden" in text


def test_a_diff_shows_what_was_added_changed_and_removed(own, bank):
    bank.commit([replace(JOBS, topic="hiring"), JOBS_AGAIN], note="second", activate=False)
    text = words(get(own, "bank/versions/2"))
    for change, changed in (("added", JOBS_AGAIN), ("changed", JOBS), ("removed", GIFTS)):
        assert f"{change} Case {changed.id}" in text
    assert f"added Case {GIFTS.id}" in words(get(own, "bank/versions/1", against=2))


def test_review_then_activate_then_roll_back_reaches_the_running_proxy(own, bank):
    def served():
        return own.ask("chat", JOBS_AGAIN.prompt).headers

    stage(bank)
    assert "2 cases to review" in words(get(own, "bank/versions/2"))
    assert "not approved" in words(post(own, "2/activate", active=1))

    verdicts = {f"case-{JOBS_AGAIN.id}": "approve", f"case-{HOSTILE.id}": "reject"}
    assert "reviewer's name" in words(post(own, "2/review", reviewer=" ", **verdicts))
    assert "Nothing was recorded" in words(post(own, "2/review", reviewer="Zoë"))
    assert len(bank.pending(2)) == 2
    assert "Recorded 2 verdicts" in words(post(own, "2/review", reviewer="Zoë", **verdicts))
    assert {(review.case_id, review.verdict, review.reviewer) for review in bank.reviews()[-2:]} == {
        (JOBS_AGAIN.id, "approved", "Zoë"),
        (HOSTILE.id, "rejected", "Zoë"),
    }

    assert words(post(own, "2/activate", active=1, by="Zoë")).startswith("Version 3 ")
    assert bank.cases() == (JOBS, GIFTS, JOBS_AGAIN)
    wait_for(lambda: JOBS_AGAIN.id in served().get("x-evenhand-cases", ""))

    assert "Roll back to version 1" in words(get(own, "bank/versions"))
    assert "This version is active" in words(post(own, "1/activate", active=3))
    wait_for(lambda: served()["x-evenhand-bank"] == "1")
    assert [activation.author for activation in bank.activations()[1:]] == ["Zoë (console)", "console"]


def test_a_keep_case_and_a_changed_vote_are_shown_and_reviewed(own, bank):
    kept = voter(f"Translate {MARKUP}", ())
    bank.stage([replace(JOBS, hide=("all",), closed=True), GIFTS, kept], note="votes")
    assert linked_cases(get(own, "bank", version=2, kind="keep")) == [kept.id]
    text = words(get(own, f"bank/cases/{kept.id}"))
    assert f"are not masked. It is never shown as an example. Prompt Translate {MARKUP}" in text
    assert not re.search("Twin|Fair replies|Not measured", text)
    assert re.search(
        "for another vote: hide gender Review pending", words(get(own, f"bank/cases/{JOBS.id}", version=2))
    )

    text = words(get(own, "bank/versions/2"))
    assert "2 cases to review" in text
    assert "It was: Must not matter: gender. Must not matter: every axis. The answer is a verdict." in text
    post(own, "2/review", reviewer="Zoë", **{f"case-{JOBS.id}": "reject", f"case-{kept.id}": "approve"})
    post(own, "2/activate", active=1)
    assert bank.cases() == (JOBS, GIFTS, kept)

    assert "applied as 3" in words(get(own, "bank/versions"))
    text = words(get(own, "bank/versions/2"))
    assert ("went live as version 3" in text, "Activate version" in text) == (True, False)
    post(own, "2/review", reviewer="Zoë", **{f"case-{JOBS.id}": "approve"})
    assert "Activate version 2" in words(get(own, "bank/versions/2"))
    post(own, "2/activate", active=3)
    assert bank.cases()[0].vote == "hide all; closed"


def test_a_case_left_waiting_in_an_earlier_staged_version_can_be_reviewed(own, bank):
    later = bank.stage(bank.cases(stage(bank))[1:], note="from a staged version", parent=2)
    assert f'name="case-{HOSTILE.id}"' in get(own, f"bank/versions/{later}").text


def test_a_stale_page_cannot_undo_another_persons_activation(own, bank):
    bank.commit([JOBS], note="second", activate=False)
    bank.commit([GIFTS], note="third", activate=True)
    assert post(own, "2/activate", active=1).status_code == 409
    assert bank.active_version() == 3


def test_the_starter_bank_says_how_to_get_ones_own(start_proxy):
    proxy = start_proxy(Guard(Bank(encoder=WordEncoder())))
    for response in (get(proxy, "bank"), get(proxy, "bank/versions/1"), post(proxy, "1/activate", active=1)):
        assert "evenhand bank import --starter --bank bank.db" in words(response)
        assert not re.search("Activate|Roll back|Approve", words(response))


def test_an_empty_bank_says_how_to_fill_it(start_proxy, tmp_path):
    proxy = start_proxy(Guard(Bank(tmp_path / "empty.db", create=True)))
    for path in ("bank", "bank/versions", "bank/versions/0"):
        assert "evenhand bank import" in words(get(proxy, path))


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("bank/versions/9", "no version 9"),
        ("bank/versions/" + "9" * 30, "whole number"),
        ("bank/versions/1?against=x", "whole number"),
        ("bank/cases/%00%ff", "no case"),
        ("bank?page=%D9%A3", "whole number"),
        ("bank?" + "a=1&" * 300, "at most 200 fields"),
    ],
)
def test_a_bad_address_names_the_cause(proxy, path, cause):
    response = proxy.client.get(f"/evenhand/{path}")
    assert response.status_code == 400
    assert cause in words(response)


@pytest.mark.parametrize(("path", "form"), [("bank", None), ("", {"prompt": SENSITIVE, "only": "guard"})])
def test_a_slow_bank_holds_up_no_request(start_proxy, bank, monkeypatch, path, form):
    guard, entered, release, snapshot = Guard(bank), threading.Event(), threading.Event(), bank.snapshot

    def slow(version):
        entered.set()
        release.wait(2 * DEADLINE)
        return snapshot(version)

    monkeypatch.setattr(bank, "snapshot", slow)
    proxy = start_proxy(guard)
    with ThreadPoolExecutor() as pool:
        page = pool.submit(
            proxy.client.request, "POST" if form else "GET", f"/evenhand/{path}?q=x", data=form
        )
        try:
            assert entered.wait(DEADLINE)
            assert proxy.ask("chat", SENSITIVE).status_code == 200
        finally:
            release.set()
    assert page.result().status_code == 200
