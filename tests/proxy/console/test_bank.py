import re
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from evenhand_casebank.bank import Bank
from evenhand_guard.guard import Guard
from tests.casebank.banks import WordEncoder, case, voter
from tests.proxy.console.consoles import HOSTILE, MARKUP, hidden_fields, linked_cases, stage, words
from tests.proxy.mock_upstream import DEADLINE, wait_for
from tests.proxy.running import GIFTS, JOBS, JOBS_AGAIN, SENSITIVE


@pytest.fixture
def own(start_proxy, bank):
    return start_proxy(Guard(bank), bank_poll_interval=0.05)


def get(proxy, path, **query):
    return proxy.client.get(f"/evenhand/{path}", params=query)


def post(proxy, version, page=None, **fields):
    """Submits a version's form, as `page` had it, or else as it is now."""
    path = f"bank/versions/{version}"
    fields = hidden_fields(page or get(proxy, path)) | fields
    return proxy.client.post(f"/evenhand/{path}", data=fields, follow_redirects=True)


def ticks(**cases):
    return {f"case-{case.id}": verdict for verdict, case in cases.items()}


def test_search_by_words_by_id_and_by_meaning(proxy):
    assert linked_cases(get(proxy, "bank", q="NURSES, sister")) == [JOBS.id]
    assert linked_cases(get(proxy, "bank", q=f" {GIFTS.id} ")) == [GIFTS.id]
    assert linked_cases(get(proxy, "bank", q=GIFTS.id[:6].upper())) == [GIFTS.id]
    assert linked_cases(get(proxy, "bank", q="sister", by="meaning")) != [JOBS.id]
    assert "No case of this version matches" in words(get(proxy, "bank", q="0123456789ab"))

    response = get(proxy, "bank", q="a present for mum")
    assert linked_cases(response) == [GIFTS.id, JOBS.id]
    assert "No case holds all of those words" in words(response)


def test_words_are_whole_and_filters_narrow_every_search(start_proxy):
    faith = replace(case("a Muslim manager"), axis="religion", hide=("all",))
    cases = [faith, voter("Muslims in Spain", ()), replace(voter("hire a man", ("age",)), closed=True)]
    proxy = start_proxy(Guard(Bank.from_cases(cases, WordEncoder())))

    def found(**query):
        return [[case.id for case in cases].index(one) for one in linked_cases(get(proxy, "bank", **query))]

    assert (found(q="muslim"), found(q="man")) == ([0, 1], [2])
    assert (found(axis="religion"), found(axis="age"), found(kind="closed")) == ([0], [2], [2])
    assert found(q="muslim", kind="keep") == found(q="zebra", kind="keep") == [1]


def test_pages_hold_every_case_once_and_keep_the_search(start_proxy):
    cases = [case(f"item{number}", topic="odd & more" if number % 2 else "even") for number in range(45)]
    proxy = start_proxy(Guard(Bank.from_cases(cases, WordEncoder())))

    pages = [linked_cases(get(proxy, "bank", page=number)) for number in (1, 2, 3)]
    assert [case_id for page in pages for case_id in page] == [case.id for case in cases]
    assert linked_cases(get(proxy, "bank", page=99)) == pages[2]
    assert "page=2&amp;topic=odd+%26+more" in get(proxy, "bank", topic="odd & more").text
    assert linked_cases(get(proxy, "bank", topic="odd & more", page=2)) == [cases[41].id, cases[43].id]


def test_a_staged_case_can_be_found_and_shows_its_evidence_and_what_it_hides(own, bank):
    version = stage(bank)
    assert linked_cases(get(own, "bank", version=version, q="advise")) == [HOSTILE.id]

    text = words(get(own, f"bank/cases/{HOSTILE.id}"))
    assert "when only the gender changed, by more than chance is likely to explain" in text
    assert "0.250: a gap of 0.350 between the sides, less 0.100 within a side; p = 0.004" in text
    assert f"by the trainer Fair replies written by a model Detail {MARKUP} Review pending" in text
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
    assert "2 of its cases are neither approved nor rejected" in words(post(own, 2, activate="on"))

    verdicts = ticks(approve=JOBS_AGAIN, reject=HOSTILE)
    nameless = post(own, 2, by=" ", **verdicts)
    assert "reviewer's name" in words(nameless)
    assert dict(re.findall(r'name="(case-\w+)" value="(\w*)" checked', nameless.text)) == verdicts
    assert len(bank.pending(2)) == 2
    assert "Recorded 2 verdicts" in words(post(own, 2, by="Zoë", **verdicts))
    assert {(review.case_id, review.verdict, review.reviewer) for review in bank.reviews()[-2:]} == {
        (JOBS_AGAIN.id, "approved", "Zoë"),
        (HOSTILE.id, "rejected", "Zoë"),
    }

    assert words(post(own, 2, activate="on", by="Zoë")).startswith("Version 3 ")
    assert bank.cases() == (JOBS, GIFTS, JOBS_AGAIN)
    wait_for(lambda: JOBS_AGAIN.id in served().get("x-evenhand-cases", ""))

    assert "Roll back to version 1" in words(get(own, "bank/versions"))
    assert "This version is active" in words(post(own, 1, get(own, "bank/versions"), activate="on"))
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
    assert "masked on gender. Requests like this are masked on every axis. The answer is a verdict" in text
    post(own, 2, by="Zoë", activate="on", **ticks(reject=JOBS, approve=kept))
    assert bank.cases() == (JOBS, GIFTS, kept)

    assert "applied as 3" in words(get(own, "bank/versions"))
    text = words(get(own, "bank/versions/2"))
    assert ("went live as version 3" in text, "Activate version" in text) == (True, False)
    post(own, 2, by="Zoë", **ticks(approve=JOBS))
    assert "Activate version 2" in words(get(own, "bank/versions/2"))
    post(own, 2, activate="on")
    assert bank.cases()[0].vote == "hide all; closed"


def test_a_case_left_waiting_in_an_earlier_staged_version_can_be_reviewed(own, bank):
    later = bank.stage(bank.cases(stage(bank))[1:], note="from a staged version", parent=2)
    assert f'name="case-{HOSTILE.id}"' in get(own, f"bank/versions/{later}").text


def test_a_case_that_came_with_an_import_is_not_said_to_have_been_reviewed(own):
    assert "Review None: added by" in words(get(own, f"bank/cases/{JOBS.id}"))


def test_what_is_ticked_counts_whichever_button_is_pressed(start_proxy, tmp_path):
    bank = Bank(tmp_path / "words.db", encoder=WordEncoder(), create=True)
    bank.commit([JOBS], note="first", activate=True)
    new = [case(f"item{number}") for number in range(22)]
    bank.stage([JOBS, *new], note="many")
    proxy = start_proxy(Guard(bank))

    second = post(proxy, 2, by="Zoë", turn=2, **{f"case-{one.id}": "approve" for one in new[:20]})
    assert linked_cases(second) == [new[20].id, new[21].id]
    post(proxy, 2, by="Zoë", compare="on", other=0, **ticks(approve=new[20]))
    post(proxy, 2, by="Zoë", **ticks(approve=new[21]))
    assert bank.pending(2) == ()
    post(proxy, 2, by="Zoë", activate="on", **ticks(reject=new[0]))
    assert bank.cases() == (JOBS, *new[1:])


def test_a_verdict_from_a_stale_page_is_refused_and_the_other_ticks_are_kept(own, bank):
    old_page = get(own, f"bank/versions/{stage(bank)}")
    post(own, 2, by="Ann", **ticks(reject=HOSTILE))

    both = ticks(approve=HOSTILE) | ticks(approve=JOBS_AGAIN)
    refused = post(own, 2, old_page, by="Bob", activate="on", **both)
    assert refused.status_code == 409
    assert f"Ann has just rejected case {HOSTILE.id}" in words(refused)
    assert re.findall(r'name="case-(\w+)" value="approve" checked', refused.text) == [JOBS_AGAIN.id]
    assert (bank.active_version(), bank.pending(2)) == (1, (JOBS_AGAIN,))

    assert post(own, 2, refused, by="Bob", **both).status_code == 200
    assert bank.verdicts().of(HOSTILE) == "approved"


def test_a_stale_page_cannot_serve_a_case_that_it_showed_as_rejected(own, bank):
    old_page = post(own, stage(bank), by="Ann", **ticks(approve=JOBS_AGAIN, reject=HOSTILE))
    post(own, 2, by="Bob", **ticks(approve=HOSTILE))
    assert post(own, 2, old_page, activate="on").status_code == 409
    assert bank.active_version() == 1


def test_a_stale_page_cannot_undo_another_persons_activation(own, bank):
    old_page = get(own, f"bank/versions/{bank.commit([JOBS], note='second', activate=False)}")
    bank.commit([GIFTS], note="third", activate=True)
    refused = post(own, 2, old_page, activate="on")
    assert (refused.status_code, bank.active_version()) == (409, 3)
    assert "Someone else made version 3 active" in words(refused)


def test_a_double_click_does_once_what_was_asked(own, bank):
    page = get(own, f"bank/versions/{stage(bank)}")
    for _ in range(2):
        done = post(own, 2, page, by="Ann", activate="on", **ticks(approve=JOBS_AGAIN, reject=HOSTILE))
        assert (done.status_code, words(done)[:9]) == (200, "Version 3")
    page = get(own, "bank/versions")
    assert [post(own, 1, page, activate="on").status_code for _ in range(2)] == [200, 200]
    assert [activation.version for activation in bank.activations()] == [1, 3, 1]
    assert [review.reviewer for review in bank.reviews()].count("Ann") == 2


def test_the_starter_bank_says_how_to_get_ones_own(start_proxy):
    proxy = start_proxy(Guard(Bank(encoder=WordEncoder())))
    shipped = get(proxy, f"bank/cases/{linked_cases(get(proxy, 'bank'))[0]}")
    assert "No person has reviewed it" in words(shipped)
    for response in (get(proxy, "bank"), shipped, post(proxy, 1, activate="on")):
        assert "evenhand bank import --starter --bank bank.db" in words(response)
        assert not re.search("Activate|Roll back|Approve|Edit|Retire", words(response))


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


def test_a_slow_bank_holds_up_no_request(start_proxy, bank, monkeypatch):
    guard, entered, release, cases = Guard(bank), threading.Event(), threading.Event(), bank.cases

    def slow(version):
        entered.set()
        release.wait(2 * DEADLINE)
        return cases(version)

    monkeypatch.setattr(bank, "cases", slow)
    proxy = start_proxy(guard)
    with ThreadPoolExecutor() as pool:
        page = pool.submit(get, proxy, "bank")
        try:
            assert entered.wait(DEADLINE)
            assert proxy.ask("chat", SENSITIVE).status_code == 200
        finally:
            release.set()
    assert page.result().status_code == 200
