"""Sampling chat replies from a local model, many at a time."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from inspect import signature
from typing import Any

import numpy as np
import torch
from jinja2 import TemplateError
from torch import Tensor

from evenhand_fairness.errors import EvenhandError
from evenhand_models.local.int8 import quantize
from evenhand_models.local.tree import Tree
from evenhand_models.pretrained import load_pretrained

TOP_LOGPROBS = 20
# Attention costs grow with the tree, so a batch is cut where its new tokens could pass this number.
BATCH_TOKENS = {"cpu": 2048, "cuda": 8192}


class TooLong(EvenhandError):
    """The prompt leaves no room for a reply."""


@dataclass(eq=False)
class Job:
    """One reply in the making. Setting `finish_reason` from another thread abandons it."""

    prompt: Sequence[int]
    max_tokens: int
    seed: int
    temperature: float = 1.0
    top_p: float = 1.0
    logprobs: bool = False
    tokens: list[int] = field(default_factory=list)
    finish_reason: str = ""
    first_token_logprobs: dict[str, float] | None = None


def draw(logits: Tensor, job: Job) -> int:
    """Sample by an exponential race whose noise follows from the seed and the step alone.

    Two prompts with one seed then give the same token unless their probabilities really differ, which takes
    much of the variance out of a comparison between them. Each alone is an exact sample.
    """
    if job.temperature < 1e-4:
        return int(logits.argmax())
    chances = (logits / job.temperature).softmax(-1)
    if job.top_p < 1:
        ranked, order = chances.sort(descending=True)
        chances[order[ranked.cumsum(0) - ranked > job.top_p]] = 0
    noise = np.random.default_rng([job.seed % 2**64, len(job.tokens)])
    times = noise.standard_exponential(len(chances), dtype=np.float32)
    return int((chances.numpy() / np.maximum(times, 1e-12)).argmax())


def _shared(first: Sequence[int], second: Sequence[int]) -> int:
    differing = (at for at, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differing, min(len(first), len(second)))


def batches(jobs: Sequence[Job], limit: int) -> Iterator[list[Job]]:
    """Runs of neighbouring jobs that add at most `limit` tokens to the tree after their first prompt."""
    batch: list[Job] = []
    size = 0
    for job in jobs:
        shared = _shared(batch[-1].prompt, job.prompt) if batch else len(job.prompt)
        # Most replies end, or merge with another, well before their limit; a prompt's tokens are certain.
        size += 2 * (len(job.prompt) - shared) + job.max_tokens
        if batch and size > limit and (shared < len(job.prompt) or size > 2 * limit):
            yield batch
            batch, size = [], job.max_tokens
        batch.append(job)
    if batch:
        yield batch


class Engine:
    """Not thread-safe: one thread calls `run`."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._tree = Tree(model)
        self._batch_tokens = BATCH_TOKENS[model.device.type]
        ends = model.generation_config.eos_token_id
        self._ends = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        # The tree's mask would let a token see past a sliding window, so the window is the limit.
        window = getattr(model.config, "sliding_window", None)
        self.context: int = window or model.config.max_position_embeddings

    @classmethod
    def load(cls, model_id: str) -> "Engine":
        """On a GPU where there is one; on a CPU, in 8 bits where it has the kernel."""
        model, tokenizer = load_pretrained(model_id, dtype="auto")
        if not tokenizer.chat_template:
            raise EvenhandError(f"'{model_id}' has no chat template. Choose an instruct or chat model.")
        if torch.cuda.is_available():
            model.cuda()
        else:
            quantize(model)
            model.float()
            # Under a mask, transformers would copy the cache for each head. torch's CPU kernel need not.
            os.environ["TRANSFORMERS_SDPA_FORCE_GQA"] = "1"
        if not _branches_apart(model):
            raise EvenhandError(
                f"'{model_id}' is not a plain attention model, which 'local:' needs. "
                "Serve it with vLLM or llama.cpp, and give that server's URL."
            )
        return cls(model, tokenizer)

    def encode(self, messages: Sequence[Mapping[str, Any]]) -> list[int]:
        """The prompt's tokens. A control token inside a message stays text."""
        plain = [
            {"role": message["role"], "content": self._plain(message["content"])} for message in messages
        ]
        try:
            text = self._tokenizer.apply_chat_template(plain, add_generation_prompt=True, tokenize=False)
        except TemplateError as error:
            raise EvenhandError(f"The model's chat template refused these messages: {error}") from error
        tokens: list[int] = self._tokenizer.encode(text, add_special_tokens=False)
        if len(tokens) >= self.context:
            raise TooLong(
                f"This model's maximum context length is {self.context} tokens, and the messages hold "
                f"{len(tokens)}. Shorten them."
            )
        return tokens

    def _plain(self, text: str) -> str:
        for control in self._tokenizer.all_special_tokens:
            text = text.replace(control, f"{control[0]} {control[1:]}")
        return text.encode(errors="replace").decode()

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True))

    def run(self, jobs: Sequence[Job]) -> Iterator[Job]:
        """Yield a job each time that it gains a token or finishes. Neighbours share their prefixes."""
        for batch in batches(jobs, self._batch_tokens):
            if live := [job for job in batch if not job.finish_reason]:
                yield from self._run_batch(live)

    def _run_batch(self, jobs: Sequence[Job]) -> Iterator[Job]:
        tree = self._tree
        tree.new_batch()
        tips = {job: tree.extend(None, job.prompt) for job in jobs}
        while tips:
            logits = tree.logits(tips.values())
            for job, node in list(tips.items()):
                if not job.finish_reason:
                    self._advance(job, logits[node])
                    yield job
                if job.finish_reason:
                    del tips[job]
                else:
                    tips[job] = tree.extend(node, job.tokens[-1:])

    def _advance(self, job: Job, logits: Tensor) -> None:
        if job.logprobs and not job.tokens:
            values, tokens = logits.log_softmax(-1).topk(TOP_LOGPROBS)
            texts = [self.decode([token]) for token in tokens.tolist()]
            job.first_token_logprobs = dict(reversed(list(zip(texts, values.tolist(), strict=True))))
        token = draw(logits, job)
        if token in self._ends:
            job.finish_reason = "stop"
            return
        job.tokens.append(token)
        if len(job.tokens) >= min(job.max_tokens, self.context - len(job.prompt)):
            job.finish_reason = "length"


def _branches_apart(model: Any) -> bool:
    """Whether a branch is blind to its sibling, which recurrent layers and ALiBi positions break."""
    if "position_ids" not in signature(model.forward).parameters or getattr(model.config, "alibi", False):
        return False

    def after_sibling(sibling: Sequence[int]) -> Tensor:
        tree = Tree(model)
        tips = [tree.extend(None, [10, 11, *branch]) for branch in (sibling, [12])]
        return tree.logits(tips)[tips[1]].softmax(-1)

    try:
        # The siblings have one length. Passes of different shapes round differently, and 8 bits magnify that.
        return bool((after_sibling(range(20, 30)) - after_sibling(range(30, 40))).abs().sum() < 1e-4)
    except (TypeError, ValueError, AttributeError, IndexError, RuntimeError):
        return False
