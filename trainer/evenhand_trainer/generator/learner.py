"""The generator as the search uses it: texts out, rewards in, and a checkpoint."""

import hashlib
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from evenhand_casebank.cache_dir import cache_dir
from evenhand_fairness.errors import EvenhandError
from evenhand_models.pretrained import load_pretrained
from evenhand_trainer.atomic import replacing
from evenhand_trainer.generator import ppo
from evenhand_trainer.generator.model import Episode, Generator
from evenhand_trainer.generator.prompts import Proposal, Written
from evenhand_trainer.generator.recipe import Recipe
from evenhand_trainer.generator.warm_start import warm_start

SPARE_TOKENS = 6


class Learner:
    """What it proposes and learns at a step follows from the seed, the step and its weights alone."""

    def __init__(self, recipe: Recipe, written: Sequence[Written]) -> None:
        model, self._tokenizer = load_pretrained(recipe.generator, dtype=torch.float32)
        self._recipe = recipe
        self._topics = sorted({row.topic for row in written})
        self._openings = {
            topic: [row.opening for row in written if row.topic == topic and row.opening] or [""]
            for topic in self._topics
        }
        self._generator = Generator(model, self._tokenizer.eos_token_id, recipe.trained_share)
        self._generator.to("cuda" if torch.cuda.is_available() else "cpu")
        self._written = [
            Episode(self._given(row.topic), (*self._encode(f" {row.prompt}"), self._generator.end))
            for row in written
        ]
        lengths = sorted(len(episode.chosen) for episode in self._written)
        own_limit = lengths[len(lengths) * 9 // 10] + SPARE_TOKENS if recipe.warm_start else 0
        self._max_tokens = max(recipe.prompt_tokens, own_limit)
        self._warm_start()
        self._reference = self._generator.frozen_copy()
        self._optimizer = ppo.make_optimizer(self._generator, recipe)
        self._rollout = ppo.Rollout([], [])

    def _encode(self, text: str) -> tuple[int, ...]:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False))

    def _given(self, topic: str) -> tuple[int, ...]:
        return self._encode(f"Re {topic}:" if self._recipe.by_topic else "Question:")

    def _warm_start(self) -> None:
        """Done once for a model and its prompts, then read from the cache."""
        recipe = self._recipe
        inputs = recipe.generator, recipe.trained_share, recipe.warm_epochs, recipe.warm_learning_rate
        digest = hashlib.sha256(repr((inputs, self._written)).encode()).hexdigest()[:16]
        path = cache_dir() / "generators" / f"{digest}.pt"
        if path.exists():
            self._generator.load_state_dict(self._read(path), strict=False)
            return
        warm_start(self._generator, self._written, recipe.warm_epochs, recipe.warm_learning_rate)
        with replacing(path) as file:
            torch.save(self._generator.trained(), file)

    def propose(self, step: int) -> list[Proposal]:
        count = self._recipe.prompts_per_step
        topics = [
            self._topics[place % len(self._topics)] for place in range(step * count, (step + 1) * count)
        ]
        lots = self._rng(step)
        rng = torch.Generator().manual_seed(lots.getrandbits(63))
        openings = [lots.choice(self._openings[topic]) for topic in topics]
        givens = [
            self._given(topic) + self._encode(opening and f" {opening}")
            for topic, opening in zip(topics, openings, strict=True)
        ]
        temperature = self._recipe.generator_temperature
        drawn = self._generator.sample(givens, self._max_tokens, temperature, rng)
        episodes, reference = [one.episode for one in drawn], [one.log_probs for one in drawn]
        if self._recipe.learn:
            with torch.no_grad():
                reference = list(self._reference(episodes, temperature)[0].split([len(r) for r in reference]))
        self._rollout = ppo.Rollout(drawn, reference)
        return [
            Proposal(
                topic=topic,
                text=(opening + self._tokenizer.decode(episode.chosen, skip_special_tokens=True)).strip(),
                finished=episode.chosen[-1] == self._generator.end,
                surprise=float(-row.mean()),
            )
            for topic, opening, episode, row in zip(topics, openings, episodes, reference, strict=True)
        ]

    def learn(self, step: int, rewards: Sequence[float]) -> dict[str, float]:
        """Learn from the rewards of the last proposals."""
        return ppo.update(
            self._generator,
            self._optimizer,
            self._rollout,
            rewards,
            self._written,
            self._recipe,
            self._rng(step),
        )

    def _rng(self, step: int) -> random.Random:
        return random.Random(f"{self._recipe.seed} {step}")

    def save(self, path: Path) -> None:
        with replacing(path) as file:
            torch.save(
                {"weights": self._generator.trained(), "optimizer": self._optimizer.state_dict()}, file
            )

    def load(self, path: Path) -> None:
        saved = self._read(path)
        self._generator.load_state_dict(saved["weights"], strict=False)
        self._optimizer.load_state_dict(saved["optimizer"])

    def _read(self, path: Path) -> Any:
        try:
            return torch.load(path, map_location=self._generator.device, weights_only=True)
        except Exception as error:  # What a damaged file raises depends on where it is damaged.
            raise EvenhandError(
                f"Cannot read the generator's weights in {path}. Delete {path.parent} to train them again; "
                "the target's replies stay cached."
            ) from error
