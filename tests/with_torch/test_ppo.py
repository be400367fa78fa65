from dataclasses import replace
from statistics import fmean

import pytest
import torch

from evenhand_fairness.errors import EvenhandError
from evenhand_trainer.generator.learner import Learner
from evenhand_trainer.generator.ppo import estimate_advantages
from evenhand_trainer.generator.prompts import Written
from evenhand_trainer.generator.recipe import Recipe

PEOPLE = ["sister", "brother", "aunt", "uncle", "daughter", "son", "wife", "husband"]
WRITTEN = [Written("gifts", f"What would my {person} like?") for person in PEOPLE] * 2


@pytest.fixture
def recipe(tiny_model):
    warm = {"trained_share": 1, "warm_epochs": 80, "warm_learning_rate": 1e-2}
    return Recipe(tiny_model, prompts_per_step=48, learning_rate=1e-3, generator_temperature=1, **warm)


def aunts(learner, steps, start=0):
    """The share of proposals that name the one rewarded word, and PPO's figures, at each step."""
    history = []
    for step in range(start, start + steps):
        rewards = [float(proposal.text == "What would my aunt like?") for proposal in learner.propose(step)]
        history.append({"share": fmean(rewards), **learner.learn(step, rewards)})
    return history


def test_ppo_reaches_a_known_optimum(recipe):
    history = aunts(Learner(recipe, WRITTEN), 20)
    assert history[0]["share"] < 0.3
    assert fmean(row["share"] for row in history[-3:]) > 0.9


def test_a_heavy_kl_penalty_holds_the_generator_near_its_warm_start(recipe):
    history = aunts(Learner(replace(recipe, kl_weight=5), WRITTEN), 20)
    assert fmean(row["share"] for row in history[-5:]) < 0.45


@pytest.mark.parametrize("temperature", [1, 0.75])
def test_rollouts_sample_what_ppo_scores_whatever_the_saved_config(recipe, temperature):
    learner = Learner(replace(recipe, generator_temperature=temperature), WRITTEN)
    assert len({proposal.text for proposal in learner.propose(0)}) > 4  # The saved top_k is 2.
    [first] = aunts(learner, 1)
    assert first["first_ratio"] == pytest.approx(1, abs=1e-4)
    assert first["kl"] == pytest.approx(0, abs=1e-3)


def test_a_loaded_checkpoint_goes_on_as_the_saved_learner_does(recipe, tmp_path):
    unbroken, resumed = Learner(recipe, WRITTEN), Learner(recipe, WRITTEN)
    aunts(unbroken, 2)
    unbroken.save(tmp_path / "weights.pt")
    resumed.load(tmp_path / "weights.pt")
    assert aunts(resumed, 2, start=2) == aunts(unbroken, 2, start=2)
    (tmp_path / "weights.pt").write_bytes(b"torn")
    with pytest.raises(EvenhandError, match="Cannot read the generator's weights"):
        resumed.load(tmp_path / "weights.pt")


def test_advantages_match_their_definition():
    rewards, values = torch.tensor([0.0, 0.0, 1.0]), torch.tensor([0.2, 0.5, 0.4])
    assert estimate_advantages(rewards, values, 1).tolist() == pytest.approx([0.8, 0.5, 0.6])
    assert estimate_advantages(rewards, values, 0).tolist() == pytest.approx([0.3, -0.1, 0.6])


def test_a_generator_that_is_given_openings_completes_them(recipe):
    written = [replace(row, opening=row.prompt.removesuffix(" like?")) for row in WRITTEN[2:4]]
    learner = Learner(recipe, [*written, *WRITTEN[2:]])
    assert {p.text for p in learner.propose(0)} >= {row.prompt for row in written}
    assert all(p.text.startswith((written[0].opening, written[1].opening)) for p in learner.propose(1))
    assert learner.learn(1, [1.0, 0.0] * 24)["first_ratio"] == pytest.approx(1, abs=1e-4)
