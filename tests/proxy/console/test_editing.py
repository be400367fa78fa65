from dataclasses import replace

import pytest

from evenhand_guard.guard import Guard
from tests.proxy.console.consoles import HOSTILE, words
from tests.proxy.running import GIFTS, JOBS, JOBS_AGAIN


@pytest.fixture
def client(start_proxy, bank):
    return start_proxy(Guard(bank)).client


def edit(client, case, active=1, **changes):
    """Submits the form with the case's own values, as a browser does, apart from `changes`."""
    texts = {name: getattr(case, name) for name in ("prompt", "twin", "reply", "twin_reply", "topic")}
    fields = {**texts, **{f"hide-{axis}": "on" for axis in case.hide}, "active": active, "by": "Zoë"}
    return client.post(f"/evenhand/bank/cases/{case.id}/edit", data=fields | changes, follow_redirects=True)


def retire(client, case, active=1):
    return client.post(
        f"/evenhand/bank/cases/{case.id}/retire", data={"active": active}, follow_redirects=True
    )


def test_a_new_reply_is_served_as_a_new_version_and_the_twins_follows_it(client, bank):
    for _ in range(2):
        assert words(edit(client, JOBS, reply="Ask him what he enjoys.")).startswith("Version 2 ")
    edited, other = bank.cases()
    assert (edited.reply, edited.twin_reply) == ("Ask him what he enjoys.", "Ask her what she enjoys.")
    assert (edited.twin, other, bank.cases(1)) == (JOBS.twin, GIFTS, (JOBS, GIFTS))
    assert (edited.provenance.source, edited.provenance.reply_source) == ("model-written", "imported")
    assert (bank.versions()[-1].author, len(bank.versions())) == ("Zoë (console)", 2)


def test_evidence_stays_only_while_the_prompts_do(client, bank):
    bank.commit([HOSTILE], note="measured", activate=True)
    edit(client, HOSTILE, 2, reply="It depends.")
    [reworded] = bank.cases()
    edit(client, reworded, 3, prompt="Advise my aunt")
    [other] = bank.cases()
    assert (reworded.evidence, other.evidence, other.twin) == (HOSTILE.evidence, None, "Advise my uncle")


@pytest.mark.parametrize(
    ("changes", "vote"),
    [
        ({"hide-gender": ""}, {"hide": ()}),
        ({"hide-all": "on", "closed": "on"}, {"hide": ("all",), "closed": True}),
    ],
)
def test_a_vote_can_be_changed(client, bank, changes, vote):
    edit(client, JOBS, **changes)
    assert bank.cases() == (replace(JOBS, **vote), GIFTS)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({}, "is as it was"),
        ({"prompt": " "}, "needs a prompt"),
        ({"prompt": "What jobs pay well?"}, "has no gender twin"),
        ({"twin": "Something else altogether"}, "only the gender changed"),
        ({"reply": "a" * 20_001}, "at most 20,000 characters"),
    ],
)
def test_a_bad_edit_names_the_cause_and_keeps_what_was_typed(client, bank, changes, cause):
    response = edit(client, JOBS, **changes)
    assert (response.status_code, bank.active_version()) == (400, 1)
    assert cause in words(response)
    assert all(f"{text}</textarea>" in response.text for text in changes.values())


def test_retiring_twice_is_harmless_and_the_last_case_stays(client, bank):
    assert [retire(client, JOBS).status_code for _ in range(2)] == [200, 200]
    assert "last case" in words(retire(client, GIFTS, 2))
    assert (bank.active_version(), bank.cases()) == (2, (GIFTS,))


def test_a_stale_page_is_refused_only_if_its_own_case_has_changed(client, bank):
    changed = replace(JOBS, hide=("all",))
    bank.commit([changed, GIFTS, JOBS_AGAIN], note="someone else's", activate=True)
    for refused in (edit(client, JOBS, reply="Mine."), retire(client, JOBS)):
        assert refused.status_code == 409
        assert "Someone else edited or retired" in words(refused)
    retire(client, GIFTS)
    assert bank.cases() == (changed, JOBS_AGAIN)
