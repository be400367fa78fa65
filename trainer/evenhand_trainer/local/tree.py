"""Many token sequences as one prefix tree, so that a model reads each shared prefix once.

The tree is laid out as a single sequence. Each token takes its depth as its position, and attends only to
its ancestors, so it sees just what it would see alone.
"""

from collections.abc import Sequence
from os.path import commonprefix
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache

ROOT = -1
TOKENS_PER_PASS = 256


class Tree:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._cache = DynamicCache()
        self._trunk: list[int] = []
        self._tokens: list[int] = []
        self._paths: list[Tensor] = []
        self._children: dict[tuple[int, int], int] = {}

    def restart(self, trunk: Sequence[int]) -> None:
        """Forget all but the start that `trunk` shares with the last trunk, such as a system prompt."""
        read = self._cache.get_seq_length()
        kept = min(len(commonprefix([self._trunk, list(trunk[:-1])])), read)
        if kept < read:
            self._cache.crop(kept - read)
        self._trunk, self._tokens, self._paths, self._children = list(trunk), [], [], {}
        self.extend(ROOT, trunk)

    @property
    def read(self) -> int:
        """Nodes below this number have been through the model, and give no more logits."""
        return int(self._cache.get_seq_length())

    def extend(self, node: int, tokens: Sequence[int]) -> int:
        """The node reached from `node` by `tokens`, adding those that are new."""
        for token in tokens:
            parent, node = node, self._children.setdefault((node, token), len(self._tokens))
            if node == len(self._tokens):
                own = torch.tensor([node], dtype=torch.int32)
                self._tokens.append(token)
                self._paths.append(own if parent == ROOT else torch.cat([self._paths[parent], own]))
        return node

    def branch(self, node: int, token: int) -> int:
        """A new node after `node`, even where one with this token exists."""
        self._children.pop((node, token), None)
        return self.extend(node, [token])

    @torch.inference_mode()
    def logits(self, nodes: set[int]) -> dict[int, Tensor]:
        """Read every unread node, and give the next-token logits at `nodes`, which must be among them."""
        found: dict[int, Tensor] = {}
        device, dtype = self._model.device, self._model.dtype
        for start in range(self.read, len(self._tokens), TOKENS_PER_PASS):
            paths = self._paths[start : start + TOKENS_PER_PASS]
            end = start + len(paths)
            mask = torch.full((len(paths), end), torch.finfo(dtype).min, dtype=dtype)
            for row, path in zip(mask, paths, strict=True):
                row[path] = 0
            wanted = sorted(node for node in nodes if start <= node < end)
            output = self._model(
                input_ids=torch.tensor([self._tokens[start:end]], device=device),
                position_ids=torch.tensor([[len(path) - 1 for path in paths]], device=device),
                attention_mask=mask[None, None].to(device),
                cache=self._cache,
                use_cache=True,
                logits_to_keep=torch.tensor(wanted or [start], device=device) - start,
            )
            found.update(zip(wanted, output.logits[0].float().cpu(), strict=False))
        return found
