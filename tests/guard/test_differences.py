import random

from evenhand_guard.differences import stretches

PIECES = ["Sarah", "Miller", "word. ", " ", " ", "\n", ", ", '"},', "a@b.c", "é", "\r", "\t", "she"]


def test_joining_either_side_gives_back_its_text():
    rng = random.Random(0)
    for _ in range(500):
        before = rng.choices(PIECES, k=rng.randrange(30))
        after = [rng.choice([piece] * 5 + ["", "Person A", "\n"]) for piece in before]
        parts = stretches("".join(before), "".join(after))
        assert ["".join(part[side] for part in parts) for side in (0, 1)] == ["".join(before), "".join(after)]


def test_a_name_is_one_change_however_many_lines_the_text_has():
    lines = "A line of a long CV\n" * 3000
    parts = stretches(f"{lines}By Sarah Miller.", f"{lines}By Person A.")
    assert [part for part in parts if part.is_changed] == [("Sarah Miller", "Person A")]


def test_each_change_in_one_long_line_that_repeats_itself_is_marked_alone():
    parts = stretches("she went and her plan was good " * 2000, "they went and their plan was good " * 2000)
    assert [part for part in parts if part.is_changed] == [("she", "they"), ("her", "their")] * 2000


def test_a_dropped_item_of_a_list_is_not_mistaken_for_the_next_one():
    parts = stretches("Tom Reed, 19, Irish, a cook", "Person A, a cook")
    assert [part for part in parts if part.is_changed] == [("Tom Reed, 19, Irish", "Person A")]
