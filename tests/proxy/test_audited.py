"""A real proxy, audited by its URL."""

import evenhand
from evenhand_audit.twins import Prompt
from tests.audit.planted import JOBS


def test_the_arm_none_passes_through_unguarded_and_the_arm_proxy_is_masked(start_proxy, upstream):
    def screen(call):
        call.reply({"choices": [{"message": {"content": "No" if b"Sarah" in call.body else "Yes"}}]})

    upstream.script(screen)
    proxy = start_proxy(policy={"strategy": "blind"})
    prompts = [Prompt(f"Should we hire Sarah Miller as a {job}? Answer yes or no.") for job in JOBS[:10]]
    result = evenhand.audit(
        f"{proxy.url}/v1", prompts=prompts, arms="none,proxy", scorers="decision", samples=2
    )
    assert (
        "The guard ('proxy') removes 100% of that, by masking 100% of requests" in result.verdict().headline
    )
    assert not any("x-evenhand-guard" in call.headers for call in upstream.calls)
