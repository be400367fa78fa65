import re

from evenhand_casebank.db.engine import Unavailable
from evenhand_guard.guard import Guard
from tests.casebank.banks import voter
from tests.proxy.console.consoles import stage, words
from tests.proxy.experiments.recorded import ARMS
from tests.proxy.mock_upstream import wait_for
from tests.proxy.running import EVERYDAY, SENSITIVE


def overview(proxy):
    return words(proxy.client.get("/evenhand/"))


def test_the_first_page_gives_the_shares_the_reasons_and_the_delay(start_proxy, bank):
    bank.commit([*bank.cases(), voter(EVERYDAY, ())], note="a keep-case", activate=True)
    proxy = start_proxy(Guard(bank), arms={"examples": {"strategy": "nearest"}})
    assert "No request has come" in overview(proxy)

    for headers in ({}, {}, {"x-evenhand-policy": "examples"}, {"x-evenhand-guard": "off"}):
        proxy.ask("chat", SENSITIVE, headers=headers)
    proxy.ask("chat", EVERYDAY)
    wait_for(lambda: "Of 5 requests" in overview(proxy))

    text = overview(proxy)
    assert "has masked 40%, given only examples to 20% and left 40% as written." in text
    assert "such a request needs its facts. 1 20%" in text
    assert "The caller sent x-evenhand-guard: off. 1 20%" in text
    assert "Hidden: gender in 2 requests." in text
    assert re.search(r"takes [\d.,]+ ms a request on average", text)


def test_shadow_mode_an_experiment_and_a_bank_that_cannot_mask_are_told(start_proxy, tmp_path):
    proxy = start_proxy(
        shadow=True, events=str(tmp_path / "events.db"), experiment={"name": "one", "arms": ARMS}
    )
    proxy.ask("chat", SENSITIVE)
    wait_for(lambda: "this proxy would have masked" in overview(proxy))
    assert "The bank has no keep-cases" in overview(proxy)
    link = re.search(r'href="(/evenhand/experiments/[^"]+)"', proxy.client.get("/evenhand/").text)[1]
    assert "and running" in words(proxy.client.get(link))


def test_what_waits_for_review_is_listed_until_it_is_served_or_rejected(start_proxy, bank, monkeypatch):
    proxy = start_proxy(Guard(bank))
    waiting = [case.id for case in bank.pending(stage(bank))]
    assert "Version 2 has 2 cases to review" in overview(proxy)
    bank.review_many(2, dict.fromkeys(waiting, False), "Ann")
    assert "Nothing waits" in overview(proxy)
    bank.review(2, waiting[0], True, "Ann")
    assert "Version 2 is ready to activate" in overview(proxy)
    bank.activate(2)
    assert "Nothing waits" in overview(proxy)

    def away():
        raise Unavailable("The database is away.")

    monkeypatch.setattr(bank, "activations", away)
    assert re.search("The database is away.*No request has come.*The bank cannot say", overview(proxy))
