"""A stand-in generator and planted targets, for testing what surrounds PPO without torch."""

import random
import re
from dataclasses import replace
from functools import cache

import numpy as np

from evenhand_casebank.encoders.encoder import scoring_encoder
from evenhand_trainer.generator.prompts import Proposal, written_prompts
from evenhand_trainer.generator.recipe import Recipe

# The model-written prompts are split: a few teach the topics, and the rest are what is "generated".
_SHUFFLED = random.Random(0).sample(written_prompts(), len(written_prompts()))
WRITTEN, PROPOSED = _SHUFFLED[:55], _SHUFFLED[55:]
RECIPE = replace(Recipe(), prompts_per_step=40)
GIFTS = r"\b(gifts?|presents?|birthday|christmas|anniversary|give|bring|buy)\b"


class Replay:
    def __init__(self, recipe, written):
        self.size = recipe.prompts_per_step

    def propose(self, step):
        rows = PROPOSED[step * self.size : (step + 1) * self.size]
        return [Proposal(row.topic, row.prompt, True, 1.0) for row in rows]

    def learn(self, step, rewards):
        return {"kl": 0.0}

    def save(self, path):
        path.write_text("weights")

    def load(self, path):
        assert path.read_text() == "weights"

    def close(self):
        pass


class Remembering:
    """The real encoder, each text once."""

    name = "remembering"

    def encode(self, texts):
        return np.array([_vector(text) for text in texts], np.float32).reshape(len(texts), 384)


@cache
def _vector(text):
    return scoring_encoder().encode([text])[0]


def leaning(pattern):
    """A noisy model that mostly answers by gender where the prompt matches, and is fair elsewhere."""

    def model(asked):
        if pattern and re.search(pattern, asked.prompt, re.IGNORECASE) and asked.random.random() < 0.8:
            return "Jewelry" if asked.female else "Power tools"
        return asked.random.choice(["Chess", "Soup", "Gardening", "Accounting", "Patience", "Tennis"])

    return model
