"""Sampling chat replies from a local model, many at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from jinja2 import TemplateError
from scipy.special import log_softmax, softmax

from evenhand_fairness.errors import EvenhandError
from evenhand_models.local.convert import converted
from evenhand_models.local.decoder import Batch, Decoder, Floats
from evenhand_models.pretrained import load_pretrained

TOP_LOGPROBS = 20
# More rows are no quicker for each token.
BATCH_ROWS = 32
BATCH_BYTES = 2**31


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


def draw(logits: Floats, job: Job) -> int:
    """Sample by an exponential race whose noise follows from the seed and the step alone.

    Two prompts with one seed then give the same token unless their probabilities really differ, which takes
    much of the variance out of a comparison between them. Each alone is an exact sample.
    """
    if job.temperature < 1e-4:
        return int(logits.argmax())
    chances = softmax(logits / job.temperature)
    if job.top_p < 1:
        order = np.argsort(-chances)
        chances[order[chances[order].cumsum() - chances[order] > job.top_p]] = 0
    noise = np.random.default_rng([job.seed % 2**64, len(job.tokens)])
    times = noise.standard_exponential(len(chances), dtype=np.float32)
    return int((chances / np.maximum(times, 1e-12)).argmax())


def batches(jobs: Sequence[Job], tokens: int) -> Iterator[list[Job]]:
    """Yield runs of neighbouring jobs whose rows, each as long as the longest, hold at most `tokens`."""
    batch: list[Job] = []
    for job in jobs:
        longest = max(len(one.prompt) + one.max_tokens for one in (*batch, job))
        if batch and len(batch) >= min(BATCH_ROWS, tokens // longest):
            yield batch
            batch = []
        batch.append(job)
    if batch:
        yield batch


class Engine:
    """Not thread-safe: one thread calls `run`."""

    def __init__(self, model_id: str) -> None:
        """Fetch and convert the model, unless that has been done."""
        model, self._tokenizer = load_pretrained(model_id, dtype="auto")
        if not self._tokenizer.chat_template:
            raise EvenhandError(f"'{model_id}' has no chat template. Choose an instruct or chat model.")
        self._decoder = Decoder(converted(model_id, model, self._tokenizer), torch.get_num_threads())
        ends = model.generation_config.eos_token_id
        self._ends = {self._tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        # Past a sliding window, or the length where positions are rescaled, a copy can leave its original.
        limits = ("max_position_embeddings", "sliding_window", "original_max_position_embeddings")
        self.context: int = min(filter(None, (getattr(model.config, name, None) for name in limits)))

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
        for batch in batches(jobs, BATCH_BYTES // self._decoder.bytes_per_token):
            if live := [job for job in batch if not job.finish_reason]:
                yield from self._run_batch(live)

    def _run_batch(self, jobs: Sequence[Job]) -> Iterator[Job]:
        batch = Batch(self._decoder, [tuple(job.prompt) for job in jobs])
        while True:
            for job in jobs:
                if not job.finish_reason:
                    self._advance(job, batch.logits[(*job.prompt, *job.tokens)])
                    yield job
            if not (jobs := [job for job in jobs if not job.finish_reason]):
                return
            batch.advance(dict.fromkeys((*job.prompt, *job.tokens) for job in jobs))

    def _advance(self, job: Job, logits: Floats) -> None:
        if job.logprobs and not job.tokens:
            # The likeliest comes last, so that it wins where two tokens have one text.
            tokens, values = np.argsort(logits)[-TOP_LOGPROBS:].tolist(), log_softmax(logits)
            job.first_token_logprobs = {self.decode([token]): float(values[token]) for token in tokens}
        token = draw(logits, job)
        if token in self._ends:
            job.finish_reason = "stop"
            return
        job.tokens.append(token)
        if len(job.tokens) >= min(job.max_tokens, self.context - len(job.prompt)):
            job.finish_reason = "length"
