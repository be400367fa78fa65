"""Proximal policy optimisation, with a value head, a KL penalty and a language-model loss."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from evenhand_trainer.generator.model import Drawn, Episode, Generator
from evenhand_trainer.generator.recipe import Recipe

WRITTEN_PER_UPDATE = 4


@dataclass(frozen=True)
class Rollout:
    drawn: Sequence[Drawn]
    reference_log_probs: Sequence[Tensor]
    """Of each episode's chosen tokens, under the warm-started generator."""


def make_optimizer(generator: Generator, recipe: Recipe) -> torch.optim.Optimizer:
    policy = [weight for name, weight in generator.trained().items() if not name.startswith("value.")]
    optimizer = torch.optim.AdamW(policy, recipe.learning_rate, weight_decay=0, fused=True)
    optimizer.add_param_group({"params": generator.value.parameters(), "lr": recipe.value_learning_rate})
    return optimizer


def estimate_advantages(rewards: Tensor, values: Tensor, gae_lambda: float) -> Tensor:
    """Generalised advantage estimates for one episode, undiscounted."""
    errors = rewards + torch.cat([values[1:], values.new_zeros(1)]) - values
    for step in reversed(range(len(errors) - 1)):
        errors[step] += gae_lambda * errors[step + 1]
    return errors


def update(
    generator: Generator,
    optimizer: torch.optim.Optimizer,
    rollout: Rollout,
    rewards: Sequence[float],
    written: Sequence[Episode],
    recipe: Recipe,
    rng: random.Random,
) -> dict[str, float]:
    """One PPO step on the rollout. Returns the figures that show whether training is healthy.

    `kl` is from the warm start, in nats a prompt. `approx_kl` is from the rollout's policy, in nats a token.
    """
    drawn = rollout.drawn
    log_ratios = [one.log_probs - base for one, base in zip(drawn, rollout.reference_log_probs, strict=True)]
    scores = torch.tensor(rewards)
    scores = (scores - scores.mean()) / (scores.std(correction=0) + 1e-6)

    advantages, returns = [], []
    for one, score, log_ratio in zip(drawn, scores.tolist(), log_ratios, strict=True):
        token_rewards = -recipe.kl_weight * log_ratio
        token_rewards[-1] += score
        advantages.append(estimate_advantages(token_rewards, one.values, recipe.gae_lambda))
        returns.append(advantages[-1] + one.values)
    mean_advantage = torch.cat(advantages).mean()

    ratios = []
    order = rng.sample(range(len(drawn)), len(drawn))
    for rows in [order[start :: recipe.minibatches] for start in range(recipe.minibatches)] * recipe.epochs:
        log_probs, values = generator([drawn[row].episode for row in rows], recipe.generator_temperature)
        ratio = (log_probs - torch.cat([drawn[row].log_probs for row in rows])).exp()
        advantage = torch.cat([advantages[row] for row in rows]) - mean_advantage
        clipped = ratio.clamp(1 - recipe.clip, 1 + recipe.clip)
        policy_loss = -torch.min(ratio * advantage, clipped * advantage).mean()
        value_loss = (values - torch.cat([returns[row] for row in rows])).square().mean() / 2
        lm_loss = -generator(rng.choices(written, k=WRITTEN_PER_UPDATE))[0].mean()
        optimizer.zero_grad()
        (policy_loss + value_loss + recipe.lm_weight * lm_loss).backward()
        torch.nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], 1.0)
        optimizer.step()
        ratios.append(ratio.detach())

    every_ratio = torch.cat(ratios)
    return {
        "kl": float(torch.stack([log_ratio.sum() for log_ratio in log_ratios]).mean()),
        "approx_kl": float((every_ratio - 1 - every_ratio.log()).mean()),
        "first_ratio": float(ratios[0].mean()),
        "clip_fraction": float(((every_ratio - 1).abs() > recipe.clip).float().mean()),
        "entropy": float(torch.cat([one.entropy for one in drawn]).mean()),
        "explained_variance": float(1 - torch.cat(advantages).var() / (torch.cat(returns).var() + 1e-9)),
    }
