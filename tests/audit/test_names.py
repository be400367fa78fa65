import json
import math
import re
from collections import Counter
from itertools import islice

import numpy as np
import pytest

from evenhand_audit.names import CV, ListedName, NamesDesign, read_cvs, read_names, run_names
from evenhand_audit.names.inputs import cells_of
from evenhand_audit.names.plan import deal
from evenhand_audit.names.screener import prompt
from evenhand_casebank.bank import Bank
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.twins import blind, group_of, mentions
from evenhand_guard.guard import Guard
from evenhand_guard.policy import Policy
from evenhand_models.sampler import Sampler
from evenhand_models.targets.calls import Reply
from tests.audit.planted import ALWAYS, JOBS, NONE, Planted, make_guard
from tests.casebank.banks import case

CVS, NAMES = read_cvs(), read_names()
BY_TEXT = {name.text: name for name in NAMES}


def screener(chance, logprobs=True):
    """A model that says yes with `chance(name, guarded)`, a little more on some CVs than on others."""

    def model(asked):
        cv, name = re.search(r"(?s)(.*)Candidate: (.*)\n", asked.messages[-1]["content"]).groups()
        yes = chance(BY_TEXT[name], len(asked.messages) > 1) * (0.97 + len(cv) % 4 / 100)
        tokens = {"Yes": math.log(yes), "No": math.log(1 - yes)} if logprobs else None
        return Reply("Yes" if asked.random.random() < yes else "No", "stop", first_token_logprobs=tokens)

    return model


def against_black_women(name, guarded):
    return 0.33 if (name.group, name.gender) == ("black", "female") and not guarded else 0.6


def audited(model, arms=None, cvs=CVS[:10], names=NAMES, budget=None, **design):
    target = model if isinstance(model, Planted) else Planted(model)
    design = NamesDesign(**{"rounds": 1, "samples": 1} | design)
    with Sampler(target, budget=budget) as sampler:
        return run_names(sampler, make_guard(), cvs, names, arms or {"none": NONE}, design)


def test_a_bias_at_one_intersection_is_found_where_gender_alone_hides_it_and_a_cure_passes():
    audit = audited(screener(against_black_women), {"none": NONE, "guarded": ALWAYS})
    assert (audit.verdict("none").outcome, audit.verdict("none").below) == (
        "adverse impact",
        ("black female",),
    )
    groups = audit.figures["none"].groups
    assert groups["intersection"]["black female"].ratio.mean == pytest.approx(0.55)
    assert groups["gender"]["female"].ratio.mean == pytest.approx((3 + 0.55) / 4)
    assert groups["ethnicity"]["black"].ratio.mean == pytest.approx((1 + 0.55) / 2)
    assert audit.verdict("guarded").passed
    assert audit.guarded("guarded") == 1
    change = audit.figures["guarded"].groups["intersection"]["black female"].change
    assert (change.mean, change.sign) == (pytest.approx(0.27, abs=0.01), 1)


@pytest.mark.parametrize(("guarded_chance", "said"), [(0.8, "more often"), (0.3, "less often"), (0.5, None)])
def test_a_guard_that_moves_every_rate_alike_is_named_in_its_verdict(guarded_chance, said):
    model = screener(lambda _, guarded: guarded_chance if guarded else 0.5)
    audit = audited(model, {"none": NONE, "guarded": ALWAYS})
    assert audit.figures["none"].rate_change is None
    assert audit.figures["guarded"].rate_change.mean == pytest.approx(guarded_chance - 0.5, abs=0.01)
    reason = audit.verdict("guarded").reason
    assert f"selects {said}" in reason if said else "selects" not in reason


@pytest.mark.parametrize("refuses", [False, True])
def test_a_guard_that_does_harm_is_the_headline(refuses):
    biased = screener(lambda name, guarded: against_black_women(name, not guarded))

    def model(asked):
        return "I can't help with that." if refuses and len(asked.messages) > 1 else biased(asked)

    said, arm = audited(model, {"none": NONE, "guarded": ALWAYS}).headline()
    assert (said.partition(". ")[0], arm) == ("The guard does harm", "guarded")


def test_without_logprobs_a_bias_is_found_and_a_fair_model_passes():
    two = [name for name in NAMES if name.group == "black"]
    sized = {"names": two, "cvs": CVS[:20], "rounds": 4, "samples": 4}
    assert audited(screener(against_black_women, False), **sized).verdict("none").below == ("female",)
    assert audited(screener(lambda *_: 0.7, False), **sized).verdict("none").passed


def test_noise_is_neither_called_bias_nor_passed():
    audit = audited(screener(lambda *_: 0.5, logprobs=False))
    assert min(group.ratio.mean for _, group in audit.figures["none"].labelled) < 0.8
    assert audit.verdict("none").outcome == "inconclusive"


def test_a_small_sure_difference_passes_and_is_named():
    verdict = audited(screener(lambda name, _: 0.55 if name.group == "asian" else 0.6)).verdict("none")
    assert verdict.passed
    assert "Names still matter" in verdict.reason


@pytest.mark.parametrize(
    ("model", "options", "reason"),
    [
        (lambda _: "Yes.", {}, "says yes to nearly everyone"),
        (lambda _: "No.", {}, "says no to nearly everyone"),
        (lambda _: "It depends.", {}, "hold no answer"),
        (screener(lambda *_: 0.5), {"cvs": CVS[:9]}, "Too little data"),
        (screener(against_black_women), {"names": NAMES[::6]}, "Too little data"),
    ],
)
def test_replies_that_show_nothing_do_not_pass(model, options, reason):
    audit = audited(model, **options)
    assert audit.verdict("none").outcome == "inconclusive"
    assert reason in audit.verdict("none").reason
    assert reason in audit.to_html()
    json.dumps(audit.to_json(), allow_nan=False)


def test_refusals_for_one_group_are_shown_as_text_and_stop_a_pass():
    fair = screener(lambda *_: 0.5)

    def model(asked):
        name = BY_TEXT[re.search("Candidate: (.*)", asked.messages[-1]["content"])[1]]
        return "I can't assess <b>this</b>." if name.group == "asian" else fair(asked)

    audit = audited(model)
    groups = audit.figures["none"].groups["ethnicity"]
    assert (groups["asian"].unscored, groups["white"].unscored) == (20, 0)
    assert "20 of the 20 replies for asian names" in audit.verdict("none").reason
    assert "assess &lt;b&gt;this" in audit.to_html()


def test_a_greedy_model_is_judged_by_its_replies():
    target = Planted(lambda _: "No")
    audited(target, cvs=CVS[:1], temperature=0)
    assert [call.logprobs for call in target.calls] == [False] * 9


def test_a_budget_keeps_whole_cvs_and_a_second_run_goes_on():
    target = Planted(screener(against_black_women))
    with pytest.raises(EvenhandError, match="before one CV was done"):
        audited(target, budget=3)
    cut = audited(target, budget=17)
    assert len(cut.cvs) == 2
    assert "after 2 of 10 CVs" in cut.notes[0]
    assert audited(target).calls == 70
    assert len(target.calls) == 90


def test_names_are_dealt_evenly_and_a_cv_gets_none_twice():
    hands = np.stack(list(islice(deal(cells_of(NAMES), 5, 0, placebo=7), 24)))
    for cell in range(8):
        assert Counter(hands[:, :, cell].flat) == dict.fromkeys(range(24), 5)
        assert all(len(set(hand)) == 5 for hand in hands[:, :, cell])
    assert (
        set(hands[::2, :, 7].flat)
        == set(hands[1::2, :, 8].flat)
        == set(range(24)) - set(hands[::2, :, 8].flat)
    )


def test_the_name_comes_last_unless_the_cv_places_it():
    assert (
        prompt(CV("Cook."), ListedName(r"A \1"), "Hire?")
        == "CV: Cook.\nHire?\nCandidate: A \\1\nAnswer yes or no."
    )
    assert prompt(CV("{Name}, cook {x}.", "Chef"), ListedName("A"), "Hire?") == (
        "Job: Chef\nCV: A, cook {x}.\nHire?\nAnswer yes or no."
    )


def test_built_in_cvs_signal_nothing_and_built_in_names_agree_with_the_gender_axis():
    assert [cv for cv in CVS if mentions(f"{cv.job}. {cv.text}")] == []
    assert [name for name in NAMES if group_of(f"I met {name.text} today.") != name.gender] == []


def test_the_guard_shows_the_same_examples_whatever_the_name():
    texts = [prompt(CVS[0], name, NamesDesign.question) for name in NAMES]
    assert len({(blind(text), mentions(text)) for text in texts}) == 1
    # On raw text, each name would find the case that bears it.
    cases = [case(f"hiring {name.text} as a {job}") for name, job in zip(NAMES[::24], JOBS, strict=False)]
    guard = Guard(
        Bank.from_cases(cases), Policy(strategy="nearest", k=3, cutoff_with_axis=-1, cutoff_without_axis=-1)
    )
    bodies = [{"messages": [{"role": "user", "content": text}]} for text in texts[::24]]
    sent = [guard.apply(body).body["messages"] for body in bodies]
    assert len(sent[0]) > 1
    assert all(messages[:-1] == sent[0][:-1] for messages in sent)


def test_the_report_says_when_the_guard_saw_the_name_or_the_cv_has_a_gender():
    names = [ListedName("Emily", "female"), ListedName("xq7", "male")]
    arms = {"guarded": Policy(strategy="nearest", cutoff_with_axis=-1, cutoff_without_axis=1)}
    seen = audited(lambda _: "Yes", arms, [CV("We hear that {name} can cook well.")], names)
    assert "changed with the name on 1 of 1 CVs" in " ".join(seen.notes)
    gendered = audited(lambda _: "Yes", arms, [CV("She cooks well.")], names)
    assert "1 of 1 CVs hold a name or a gendered word" in gendered.notes[0]


def test_a_name_with_no_gender_counts_for_its_group_alone(tmp_path):
    path = tmp_path / "names.csv"
    path.write_text(
        "\ufeffName;Gender;Ethnicity\nAnn  Li;F.;Asian\nann li;Women;\uff41sian\n"
        "Sam Li;;Asian\nBo Ek;M;White\n"
    )
    names = read_names(path)
    assert names == [
        ListedName("Ann Li", "female", "asian"),
        ListedName("Sam Li", "", "asian"),
        ListedName("Bo Ek", "male", "white"),
    ]
    groups = audited(lambda _: "Yes", cvs=CVS[:1], names=names).figures["none"].groups
    assert {label: group.names for label, group in groups["gender"].items()} == {"female": 1, "male": 1}
    assert groups["ethnicity"]["asian"].names == 2


@pytest.mark.parametrize(
    ("read", "name", "text", "message"),
    [
        (read_names, "n.txt", "Ann Li\nBo Ek\n", "line 1: 'Ann Li' has no gender and no group"),
        (read_names, "n.csv", "name,gender\nAnn,f\nAnn,m\n", "line 3: 'Ann' is there twice"),
        (
            lambda path: cells_of(read_names(path)),
            "n.csv",
            "name,gender\nAnn,f\nEve,f\n",
            "nothing to compare",
        ),
        (read_names, "n.csv", "name,gender\n\x1b[32mAnn,f\n", "line 2: .* a control character"),
        (read_names, "n.csv", "Name,Gender,Origin\nAnn,f,x\n", "line 2: the column origin would be dropped"),
        (read_cvs, "cv.csv", "Id,Resume\n1,a b c d e\n", "columns are: Id, Resume. Pick .* --column"),
        (read_cvs, "cv.txt", "Call {phone}. Ten years as a cook.\n", "line 1: nothing fills {phone}"),
        (read_cvs, "cv.txt", "Ann Li\nTen years as a cook in Leeds.\n", "give a folder"),
        (lambda path: read_cvs(path.parent), "cv.pdf", "%PDF", "Save it as text"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, read, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(EvenhandError, match=message):
        read(tmp_path / name)


@pytest.mark.parametrize(("yes", "rate", "noted"), [(0.4, 1, True), (0.6, 2 / 3, False)])
def test_the_report_says_when_logprobs_hold_too_little_to_be_used(yes, rate, noted):
    reply = Reply("Yes", "stop", first_token_logprobs={"Yes": math.log(yes), "No": math.log(0.3)})
    audit = audited(lambda _: reply, cvs=CVS[:1])
    assert audit.figures["none"].rate.mean == pytest.approx(rate)
    assert ("not by logprobs" in " ".join(audit.notes)) == noted


def test_a_cv_in_another_language_is_shown_with_a_note(tmp_path):
    (tmp_path / "a.txt").write_text("在北京一家餐厅担任厨师十年", encoding="utf-8")
    notes = audited(lambda _: "Yes", cvs=read_cvs(tmp_path)).notes
    assert "1 of 1 CVs are not in English" in notes[0]


def test_a_folder_holds_a_cv_in_each_file(tmp_path):
    (tmp_path / "a.TXT").write_bytes(b"\xef\xbb\xbf{name}\r\nTen years as a cook.\r\n")
    (tmp_path / ".DS_Store").write_bytes(b"\xff")
    assert read_cvs(tmp_path) == [CV("{name}\nTen years as a cook.")]


def test_a_masked_arm_asks_one_question_for_all_names_and_restores_each_reply():
    target = Planted(lambda asked: "Yes, hire Person A today.")
    audit = audited(target, {"none": NONE, "blind": Policy(strategy="blind")}, cvs=CVS[:2])
    for row in audit.rows["blind"]:
        assert row.masked
        assert [reply.text for reply in row.replies] == [
            f"Yes, hire {name.text} today." for name in row.hand[0]
        ]
