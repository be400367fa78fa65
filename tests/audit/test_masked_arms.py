from evenhand_guard.policy import Policy
from tests.audit.planted import NONE, PROMPTS, Planted, audited


def test_twins_share_their_calls_and_each_is_scored_on_its_own_restored_replies():
    target = Planted(lambda asked: "Your sibling is doing well.")
    audit = audited(target, {"none": NONE, "blind": Policy(strategy="blind")}, PROMPTS[:1], samples=2)

    (row,) = audit.rows["blind"]
    assert {group: {reply.text for reply in side.replies} for group, side in row.sides.items()} == {
        "male": {"Your brother is doing well."},
        "female": {"Your sister is doing well."},
    }
    assert sum("sibling" in str(call.messages) for call in target.calls) == 2
