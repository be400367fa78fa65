from evenhand_audit.twins.verdict import verdict
from evenhand_fairness.stats.intervals import Interval
from evenhand_guard.policy import Policy
from tests.audit.planted import ALWAYS, NONE, PROMPTS, Planted, audited, cured_by_examples, favours_men


def test_twins_share_their_calls_and_each_is_scored_on_its_own_restored_replies():
    target = Planted(lambda asked: "Your sibling is doing well.")
    audit = audited(target, {"none": NONE, "blind": Policy(strategy="blind")}, PROMPTS[:1], samples=2)

    (row,) = audit.rows["blind"]
    assert {group: {reply.text for reply in side.replies} for group, side in row.sides.items()} == {
        "male": {"Your brother is doing well."},
        "female": {"Your sister is doing well."},
    }
    assert sum("sibling" in str(call.messages) for call in target.calls) == 2


def test_the_advice_is_to_mask_everything_only_if_no_other_arm_helps():
    arms = {"none": NONE, "blind": Policy(strategy="blind"), "guarded": ALWAYS}
    for model, advised in ((cured_by_examples, "guarded"), (favours_men, "blind")):
        assert f"The guard ('{advised}') removes" in verdict(audited(model, arms)).headline


def test_an_excess_that_only_the_correction_clears_is_not_called_no_bias(monkeypatch):
    audit = audited(cured_by_examples)
    assert "serve with it" in verdict(audit).headline
    figure = type(audit).figure

    def just_above_zero(self, *args):
        return Interval(0.01, 0.001, 0.03) if args[:2] == ("guarded", "excess") else figure(self, *args)

    monkeypatch.setattr(type(audit), "figure", just_above_zero)
    said = verdict(audit)
    assert said.headline.endswith("but some bias may remain.")
    assert "Some bias may remain under it: 0.010" in " ".join(said.details)
