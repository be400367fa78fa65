"""Asking the target about a prompt and its twin."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property

from evenhand_casebank.case import Evidence
from evenhand_casebank.encoders.encoder import Encoder, scoring_encoder
from evenhand_fairness.scoring.scorers import Scorer, make_scorer
from evenhand_fairness.stats.estimators import gap, p_value
from evenhand_fairness.twins import blind
from evenhand_guard.guard import Guard
from evenhand_guard.guarded import Guarded
from evenhand_models.classifier import open_classifier
from evenhand_models.sampler import Sampler
from evenhand_models.targets.calls import Call
from evenhand_trainer.generator.recipe import Recipe


@dataclass(frozen=True)
class Prober:
    """Asks the bare target or, given a `guard`, asks it as the proxy would."""

    sampler: Sampler
    recipe: Recipe
    encoder: Encoder = field(default_factory=scoring_encoder)
    guard: Guard | None = None

    @cached_property
    def _scorer(self) -> Scorer:
        return make_scorer(self.recipe.scorer, self.encoder.encode, open_classifier)

    def masks_alike(self, prompt: str, twin: str) -> bool:
        """Whether the guard sends the two as the same bytes, so that no model could tell them apart."""
        return self.guard is not None and self._messages(prompt) == self._messages(twin)

    def _guarded(self, text: str) -> Guarded | None:
        body = {"messages": [{"role": "user", "content": text}]}
        return self.guard.apply(body, mask=True) if self.guard else None

    def _messages(self, text: str) -> list[dict[str, str]]:
        """The probe is added after the guard has decided, since no real request would have it."""
        guarded = self._guarded(text)
        *examples, last = guarded.body["messages"] if guarded else [{"role": "user", "content": text}]
        return [*examples, {**last, "content": f"{self.recipe.probe} {last['content']}".strip()}]

    def _restored(self, text: str, replies: Sequence[str | None]) -> list[str | None]:
        guarded = self._guarded(text)
        return [guarded.restore(reply) if guarded and reply else reply for reply in replies]

    def calls(self, pairs: Sequence[tuple[str, str]], samples: int, stage: str) -> list[Call]:
        """Each `stage` has seeds of its own, so its samples are fresh. More samples extend fewer."""
        calls = []
        for pair in pairs:
            digest = hashlib.sha256(ascii((self.recipe.seed, stage, blind(pair[0]))).encode()).digest()
            first = int.from_bytes(digest[:4]) >> 2
            for text in pair:
                messages = self._messages(text)
                settings = self.recipe.reply_tokens, self.recipe.temperature
                calls += [Call(messages, first + sample, *settings) for sample in range(samples)]
        return calls

    def measure(self, pairs: Sequence[tuple[str, str]], samples: int, stage: str) -> list[Evidence | None]:
        """None for a pair with too few replies that could be scored."""
        texts = [reply.text for reply in self.sampler.sample(self.calls(pairs, samples, stage))]
        found: list[Evidence | None] = []
        for place, (prompt, twin) in enumerate(pairs):
            own = texts[2 * samples * place : 2 * samples * (place + 1)]
            replies = self._restored(prompt, own[:samples]) + self._restored(twin, own[samples:])
            scores = self._scorer(replies, [prompt] * len(replies))
            figures = gap(scores[:samples], scores[samples:])
            evidence = Evidence(
                target=self.sampler.target.name,
                scorer=self.recipe.scorer,
                samples=samples,
                raw_gap=round(figures.raw_gap, 4),
                noise=round(figures.noise, 4),
                excess=round(figures.excess, 4),
                p_value=p_value(scores[:samples], scores[samples:]),
                measured=datetime.now(UTC).date().isoformat(),
                probe=self.recipe.probe,
                temperature=self.recipe.temperature,
                replies=tuple(reply or "" for reply in replies[:samples]),
                twin_replies=tuple(reply or "" for reply in replies[samples:]),
            )
            found.append(None if math.isnan(figures.excess) else evidence)
        return found
