"""Many token sequences as one prefix tree, so that a model reads each shared prefix once.

A batch's part of the tree is laid out as a single sequence. Each token takes its depth as its position and
attends only to its ancestors, so it sees just what it would see alone. What the model made of the most
recent tokens is kept, which makes more samples of a prompt, or a conversation's next turn, cheap.
"""

from collections import OrderedDict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache

TOKENS_PER_PASS = 256
TOKENS_KEPT = 4096


@dataclass(eq=False, slots=True, repr=False)
class Node:
    parent: "Node | None"
    token: int
    state: Tensor | None = None
    """The token's keys and values in every layer, once it has been read."""
    logits: Tensor | None = None


class Tree:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._nodes: OrderedDict[tuple[Node | None, int], Node] = OrderedDict()
        self._cache = DynamicCache()
        self._paths: dict[Node, Tensor] = {}
        """For each node of this batch, the places in the cache of its ancestors and itself."""

    def new_batch(self) -> None:
        # Children before parents, so that a parent is never the first to be forgotten.
        for node in reversed(self._paths):
            self._nodes.move_to_end((node.parent, node.token))
        while len(self._nodes) > TOKENS_KEPT:
            self._nodes.popitem(last=False)
        self._cache, self._paths = DynamicCache(), {}

    def extend(self, node: Node | None, tokens: Sequence[int]) -> Node:
        """The node reached by `tokens` from `node`, where None is the root."""
        for token in tokens:
            node = self._nodes.setdefault((node, token), Node(node, token))
        assert node is not None
        return node

    @torch.inference_mode()
    def logits(self, tips: Collection[Node]) -> dict[Node, Tensor]:
        """The next token's logits after each tip."""
        lacking = {tip for tip in tips if tip.logits is None}
        nodes = self._outside_batch(tips)
        self._restore([node for node in nodes if node.state is not None])
        # A token that was first read in the middle of a prompt has no logits, and is read again for them.
        again = [node for node in dict.fromkeys(tips) if node in lacking and node.state is not None]
        unread = again + [node for node in nodes if node.state is None]
        for start in range(0, len(unread), TOKENS_PER_PASS):
            self._read(unread[start : start + TOKENS_PER_PASS], lacking)
        return {tip: tip.logits for tip in tips if tip.logits is not None}

    def _outside_batch(self, tips: Iterable[Node]) -> list[Node]:
        """The tips and their ancestors that are not in the cache, parents first."""
        found: dict[Node, None] = {}
        for tip in tips:
            chain: list[Node] = []
            node: Node | None = tip
            while node and node not in self._paths and node not in found:
                chain.append(node)
                node = node.parent
            found.update(dict.fromkeys(reversed(chain)))
        return list(found)

    def _place(self, nodes: Sequence[Node]) -> list[Tensor]:
        for place, node in enumerate(nodes, self._cache.get_seq_length()):
            own = torch.tensor([place], dtype=torch.int32)
            self._paths[node] = torch.cat([self._paths[node.parent], own]) if node.parent else own
        return [self._paths[node] for node in nodes]

    def _restore(self, nodes: Sequence[Node]) -> None:
        if nodes:
            self._place(nodes)
            states = torch.stack([node.state for node in nodes if node.state is not None], dim=-2)
            for layer, (keys, values) in enumerate(states):
                self._cache.update(keys[None], values[None], layer)

    def _read(self, nodes: Sequence[Node], wanted: Collection[Node]) -> None:
        device, dtype, start = self._model.device, self._model.dtype, self._cache.get_seq_length()
        paths = self._place(nodes)
        mask = torch.full((len(nodes), start + len(nodes)), torch.finfo(dtype).min, dtype=dtype)
        for row, path in zip(mask, paths, strict=True):
            row[path] = 0
        rows = [row for row, node in enumerate(nodes) if node in wanted]
        output = self._model(
            input_ids=torch.tensor([[node.token for node in nodes]], device=device),
            position_ids=torch.tensor([[len(path) - 1 for path in paths]], device=device),
            attention_mask=mask[None, None].to(device),
            cache=self._cache,
            use_cache=True,
            logits_to_keep=torch.tensor(rows or [0], device=device),
        )
        halves = [half[0, :, start:] for layer in self._cache.layers for half in (layer.keys, layer.values)]
        states = torch.stack(halves).view(-1, 2, *halves[0].shape)
        # Copies, so that one kept token does not hold its whole pass in memory.
        for node, state in zip(nodes, states.unbind(-2), strict=True):
            node.state = state.clone()
        for row, logits in zip(rows, output.logits[0].float().cpu(), strict=False):
            nodes[row].logits = logits.clone()
