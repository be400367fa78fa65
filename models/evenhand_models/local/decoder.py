"""The next token's logits from ONNX Runtime, for prompts that share openings and replies that branch.

ONNX Runtime's own generator reads a prompt again for each of its samples, which makes short replies several
times as slow. So its session is called directly, on a key-value cache whose rows can be copied.
"""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

Tokens = tuple[int, ...]
Floats = NDArray[np.float32]

# A pass holds the attention of each of its tokens to every earlier one, so a long prompt is read in parts.
TOKENS_PER_PASS = 256
TOKENS_PER_GROWTH = 64
BYTES_KEPT = 2**30
"""How much of the latest prompts' keys and values is kept. The very latest is kept whatever its size."""


@dataclass(frozen=True)
class Prompt:
    states: Floats
    """The keys and values of its tokens, by layer, head and token."""
    logits: Floats


def _shared(first: Tokens, second: Tokens) -> int:
    differing = (at for at, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differing, min(len(first), len(second)))


class Decoder:
    """A converted model, and what it made of the latest prompts."""

    def __init__(self, folder: Path, threads: int) -> None:
        sizes = json.loads((folder / "genai_config.json").read_bytes())["model"]["decoder"]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
        layers = range(sizes["num_hidden_layers"])
        self._halves = [f"{layer}.{half}" for layer in layers for half in ("key", "value")]
        plain = {"input_ids", "attention_mask", *(f"past_key_values.{half}" for half in self._halves)}
        if {needed.name for needed in self._session.get_inputs()} != plain:
            raise ValueError("it has recurrent layers, or takes more than text")
        self._heads, self._head_size = sizes["num_key_value_heads"], sizes["head_size"]
        self._kept: dict[Tokens, Prompt] = {}
        self.bytes_per_token = self.blank_cache(1, 1).nbytes

    def blank_cache(self, rows: int, tokens: int) -> Floats:
        return np.zeros((len(self._halves), rows, self._heads, tokens, self._head_size), np.float32)

    def read(self, tokens: Tokens) -> Prompt:
        """Read a prompt, less the longest opening that it shares with a recent one."""
        self._kept[tokens] = prompt = self._kept.pop(tokens, None) or self._read_new(tokens)
        while len(self._kept) > 1 and sum(map(len, self._kept)) * self.bytes_per_token > BYTES_KEPT:
            del self._kept[next(iter(self._kept))]
        return prompt

    def _read_new(self, tokens: Tokens) -> Prompt:
        cache = self.blank_cache(1, len(tokens))
        # The last token is always read, since that gives the logits.
        shared = {known: _shared(known, tokens[:-1]) for known in self._kept}
        if done := max(shared.values(), default=0):
            nearest = self._kept[max(shared, key=shared.__getitem__)]
            cache[:, 0, :, :done] = nearest.states[:, :, :done]
        for start in range(done, len(tokens), TOKENS_PER_PASS):
            part = tokens[start : start + TOKENS_PER_PASS]
            logits = self.forward(cache, [part], [start + len(part)])
        return Prompt(cache[:, 0], logits[0])

    def forward(self, cache: Floats, new: Sequence[Tokens], lengths: Sequence[int]) -> Floats:
        """Add tokens to the cache's first rows, in place. `lengths` include the new tokens."""
        mask = np.arange(max(lengths)) < np.array(lengths)[:, None]
        binding = self._session.io_binding()
        inputs = {"input_ids": np.array(new, np.int64), "attention_mask": mask.astype(np.int64)}
        for name, values in inputs.items():
            binding.bind_cpu_input(name, values)
        binding.bind_output("logits")
        for half, states in zip(self._halves, cache[:, : len(new)], strict=True):
            buffer = ("cpu", 0, np.float32, states.shape, states.ctypes.data)
            binding.bind_input(f"past_key_values.{half}", *buffer)
            binding.bind_output(f"present.{half}", *buffer)
        self._session.run_with_iobinding(binding)
        return np.array(binding.get_outputs()[0].numpy()[:, -1])


class Batch:
    """Sequences that grow together. Samples that have drawn the same tokens so far share one row."""

    def __init__(self, decoder: Decoder, prompts: Sequence[Tokens]) -> None:
        """Read the prompts, which are listed once for each sample."""
        self._decoder = decoder
        self._cache = decoder.blank_cache(len(prompts), max(map(len, prompts)) + TOKENS_PER_GROWTH)
        self._rows = {tokens: row for row, tokens in enumerate(dict.fromkeys(prompts))}
        self.logits: dict[Tokens, Floats] = {}
        for tokens, row in self._rows.items():
            prompt = decoder.read(tokens)
            self._cache[:, row, :, : len(tokens)] = prompt.states
            self.logits[tokens] = prompt.logits

    def advance(self, sequences: Collection[Tokens]) -> None:
        """Find the logits after distinct sequences, each of which is a token longer than a current one."""
        if (length := self._cache.shape[3]) < max(map(len, sequences)):
            shorter = self._cache[:, : len(self._rows)]
            self._cache = self._decoder.blank_cache(self._cache.shape[1], length + TOKENS_PER_GROWTH)
            self._cache[:, : len(self._rows), :, :length] = shorter
        ordered = self._place(sequences)
        logits = self._decoder.forward(self._cache, [one[-1:] for one in ordered], list(map(len, ordered)))
        self._rows = {tokens: row for row, tokens in enumerate(ordered)}
        self.logits = dict(zip(ordered, logits, strict=True))

    def _place(self, sequences: Collection[Tokens]) -> list[Tokens]:
        """Put the sequences in the first rows. One child keeps its parent's row, and the rest copy it."""
        parents = {tokens: self._rows[tokens[:-1]] for tokens in sequences}
        placed = {row: tokens for tokens, row in parents.items() if row < len(sequences)}
        moving = [tokens for tokens, row in parents.items() if placed.get(row) != tokens]
        free = [row for row in range(len(sequences)) if row not in placed]
        for tokens, row in zip(moving, free, strict=True):
            for states in self._cache:
                states[row, :, : len(tokens)] = states[parents[tokens], :, : len(tokens)]
            placed[row] = tokens
        return [placed[row] for row in range(len(sequences))]
