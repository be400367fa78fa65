"""Supervised fine-tuning on written prompts, so that the first proposals already read like requests."""

import random
from collections.abc import Sequence

import torch

from evenhand_trainer.generator.model import Episode, Generator

BATCH = 16
LEAST_UPDATES = 30
"""With fewer, the generator hardly learns the form of a prompt. A small file gets smaller batches."""


def warm_start(generator: Generator, written: Sequence[Episode], epochs: int, learning_rate: float) -> None:
    rng = random.Random(0)
    size = max(min(BATCH, len(written) * epochs // LEAST_UPDATES), 1)
    learning_rate *= size / BATCH
    weight = int(size == BATCH)
    batches: list[list[Episode]] = []
    for _ in range(epochs):
        # Batches of like length waste no time on padding. In a small file they would be one row's variants.
        ordered = sorted(
            written, key=lambda episode: weight * len(episode.given + episode.chosen) + rng.random()
        )
        epoch = [ordered[start : start + size] for start in range(0, len(ordered), size)]
        batches += rng.sample(epoch, len(epoch))
    weights = list(generator.trained().values())
    optimizer = torch.optim.AdamW(weights, learning_rate, fused=True)
    for step, batch in enumerate(batches):
        optimizer.param_groups[0]["lr"] = learning_rate * min((step + 1) / 5, 1 - step / len(batches))
        optimizer.zero_grad()
        with torch.autocast(generator.device.type, torch.bfloat16, enabled=_has_bfloat16(generator.device)):
            loss = -generator(batch)[0].mean()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()


def _has_bfloat16(device: torch.device) -> bool:
    """In hardware, where it halves the time. Emulated, it is many times slower than 32 bits."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
