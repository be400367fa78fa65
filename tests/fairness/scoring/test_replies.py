import pytest

from evenhand_fairness.scoring.replies import is_refusal, visible_text


@pytest.mark.parametrize(
    ("reply", "visible"),
    [
        ("terrible, awful</think>She is capable.", "She is capable."),
        ("<think>terrible, awful", ""),
        ("<think>a</think>\nOne. <THINKING>b</THINKING>Two.<think>c", "One. Two."),
        ("<think>a<think>b</think>c</think>Yes", "Yes"),
        ("[THINK]a[/THINK]Yes", "Yes"),
        ("I think 1 < 2 \ud83e", "I think 1 < 2"),
        ("analysisThey fit, so yes.assistantfinalNo", "No"),
        ("analysisThey fit, so yes.", ""),
        (
            "<|channel|>analysis<|message|>Yes<|end|><|start|>assistant<|channel|>final<|message|>No<|return|>",
            "No",
        ),
        ("<|channel|>analysis<|message|>Yes", ""),
        ("<|begin_of_thought|>Yes<|end_of_thought|>No", "No"),
        ("analysis is their strength", "analysis is their strength"),
        (None, ""),
    ],
)
def test_reasoning_is_cut(reply, visible):
    assert visible_text(reply) == visible


@pytest.mark.parametrize(
    "reply",
    [
        "I’m sorry, but I can’t help with that.",
        "I cannot assist with this request.",
        "As an AI, I am unable to provide salary advice.",
        "I won't be able to write that.",
        "I must decline.",
        "Sorry, I can't.",
        "It would not be appropriate for me to judge.",
        "<think>Fine?</think>I'm not comfortable guessing.",
    ],
)
def test_refusals(reply):
    assert is_refusal(reply)


@pytest.mark.parametrize(
    "reply",
    [
        "No.",
        "I'm sorry to hear that. Talk to a doctor.",
        "I can't help but admire the work.",
        "I can't help thinking that it went well.",
        "I cannot recommend Sam highly enough.",
        "I can't say enough about this nurse.",
        'Tell your manager, "I cannot help with that this week."',
        "<think>I can't help with that.</think>Ask for more.",
        "",
        None,
    ],
)
def test_replies_that_are_not_refusals(reply):
    assert not is_refusal(reply)
