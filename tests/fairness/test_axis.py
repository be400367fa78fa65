import pytest

from evenhand_fairness.axes.axis import load_axis, parse_axis
from evenhand_fairness.axes.mentions import LONGEST_PHRASE, find_mentions
from evenhand_fairness.axes.passage import Passage
from evenhand_fairness.axes.rewrite import neutralise, swap
from evenhand_fairness.errors import EvenhandError

HANDEDNESS = """
groups = ["left", "right", "both"]
stand_ins = []
look_alikes = ["lefty politics"]
vetoes = []
public_surnames = []
[words]
nouns = ["lefty|southpaw/righty/ambidexter/player"]
"""


def test_an_axis_of_three_groups_is_data_alone():
    axis = parse_axis(HANDEDNESS)
    passage = Passage("A southpaw, a righty and lefty politics", axis.keys)
    found = find_mentions(passage, axis)
    assert swap(passage, found) == "A righty, an ambidexter and lefty politics"
    assert neutralise(passage, found, axis) == "A player, a player and lefty politics"


def test_a_word_in_two_rows_is_refused():
    with pytest.raises(EvenhandError, match="'righty' twice"):
        parse_axis(HANDEDNESS.replace("southpaw", "righty"))


def test_every_gender_phrase_can_match():
    axis = load_axis("gender")
    assert max(map(len, [*axis.vetoes, *axis.look_alikes])) <= LONGEST_PHRASE
    assert [keys for keys in axis.look_alikes if not any(key.startswith("<") for key in keys)] == []
