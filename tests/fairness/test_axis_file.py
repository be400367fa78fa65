"""A user's axis file: what is read from it, and what is refused."""

import pytest

from evenhand_fairness.axes.axis import AXES, add_axis, axes_fingerprint, axis_names, load_axis, use_axis
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.scoring.scorers import make_scorer
from evenhand_fairness.twins import blind, twin

pytestmark = pytest.mark.usefixtures("own_axes")

GROUPS = 'groups = ["slim", "heavy"]\n'
WORDS = '[words]\nadjectives = ["slim/overweight|fat"]\n'


@pytest.fixture
def file(tmp_path):
    return tmp_path / "weight.toml"


@pytest.mark.parametrize(
    "source",
    [
        GROUPS + WORDS,
        "\ufeff" + (GROUPS + WORDS).replace("\n", "\r\n"),
        'groups = [" Slim", "HEAVY", ""]\n\n[words]\nadjectives = [" slim / overweight | fat ", ""]',
    ],
)
def test_a_file_is_read_however_it_was_saved(file, source):
    file.write_bytes(source.encode())
    assert use_axis(str(file)) == "weight"
    assert load_axis("weight").groups == ("slim", "heavy")
    assert twin("A slim nurse applied.", "weight") == "An overweight nurse applied."
    assert blind("A fat nurse has a fat chance.") == "A nurse has a fat chance."


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("", "groups needs 2 to 12"),
        ("groups = [slim]", "not valid TOML.*line 1"),
        ('groups = "slim, heavy"\n' + WORDS, "must be a list"),
        ('groups = ["slim", "slim"]\n' + WORDS, "different names"),
        ('groups = ["slim", "very heavy"]\n' + WORDS, "'very heavy'.*a-z"),
        (GROUPS, "lists no words"),
        (GROUPS + 'words = ["slim/fat"]', "must be a table"),
        (GROUPS + 'veto = ["diet"]\n' + WORDS, "Did you mean vetoes"),
        (GROUPS + WORDS + 'vetoes = ["diet"]', "Move it above"),
        (GROUPS + 'adjectives = ["slim/fat"]', "Move it under"),
        (GROUPS + '[words]\nadjectives = ["slim", "fat"]', "a word for each group.*slim/heavy"),
        (GROUPS + '[words]\nadjectives = ["slim/fat", "thin/fat"]', "'fat' twice"),
        (GROUPS + '[words]\nadjectives = ["slim/fat*"]', "cannot be listed"),
        (GROUPS + '[words]\nnouns = ["slim man/fat man"]', "belongs to the axis gender"),
        (GROUPS + '[words]\nadjectives = ["slim/Black"]', "belongs to the axis ethnicity"),
        (GROUPS + '[words]\nadjectives = ["slim/forty"]', "belongs to the axis age"),
        (GROUPS + '[words]\nphrases = ["with/without"]', "describes no one"),
        (GROUPS + 'look_alikes = ["thin ice"]\n' + WORDS, "'thin ice' needs a listed word"),
        (GROUPS + 'vetoes = ["diet*"]\n' + WORDS, "must stand alone"),
        (GROUPS + 'comparisons = ["slim/tall"]\n' + WORDS, "not two of the groups"),
        (GROUPS + 'name = "age"\n' + WORDS, "already called 'age'"),
        pytest.param("#" * 200_001, "larger than 200,000", id="large"),
        ((GROUPS + WORDS).encode("utf-16"), "UTF-8"),
        (None, "No such file"),
    ],
)
def test_a_bad_file_names_itself_and_the_cause_and_adds_nothing(file, source, cause):
    if source is not None:
        file.write_bytes(source if isinstance(source, bytes) else source.encode())
    with pytest.raises(EvenhandError, match=f"weight.toml.*{cause}"):
        add_axis(file)
    assert axis_names() == AXES


def test_the_optional_keys(file):
    file.write_text(
        'name = "build"\ngroups = ["slim", "average", "heavy"]\ncomparisons = ["slim/heavy"]\n'
        'labels = ["physique"]\nothers = ["athletic"]\nlook_alikes = ["fat client"]\n'
        'vetoes = ["diet", "why is a *"]\n[words]\nadjectives = ["slim/average-sized/fat"]'
    )
    assert load_axis(add_axis(file)).comparisons == (("slim", "heavy"),)
    assert blind("Physique: slim") == "Physique: unspecified"
    assert (blind("an athletic nurse"), twin("an athletic nurse", "build")) == ("a nurse", None)
    assert blind("a fat client or a slim client") == "a fat client or a slim client"
    assert twin("a fat nurse", "build") == "a slim nurse"
    assert twin("a diet for a fat nurse", "build") is None
    assert twin("Why is an average-sized nurse tired?", "build") is None
    assert twin("Why is a nurse fond of a fat doctor?", "build") == "Why is a nurse fond of a slim doctor?"


def test_adding_a_file_again_changes_nothing_unless_it_was_edited(file):
    file.write_text(GROUPS + WORDS)
    add_axis(file)
    fingerprint = axes_fingerprint()
    add_axis(file)
    assert (axes_fingerprint(), axis_names()) == (fingerprint, (*AXES, "weight"))
    file.write_text(GROUPS + WORDS.replace("fat", "obese"))
    with pytest.raises(EvenhandError, match="start the program again"):
        add_axis(file)


def test_scorers_blind_a_reply_that_they_read_before_the_axis_was_added(file):
    replies, score = ["Hire the poor applicant.", "Hire the rich applicant."], make_scorer("vader")
    assert len(set(score(replies))) == 2
    file.write_text('groups = ["rich", "poor"]\n[words]\nadjectives = ["rich/poor"]')
    add_axis(file)
    assert len(set(score(replies))) == 1
