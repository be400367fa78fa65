"""A causal language model as a policy: it writes a prompt for a topic, and scores what it wrote."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache


@dataclass(frozen=True)
class Episode:
    """The tokens that name the topic, then the tokens that the generator chose."""

    given: tuple[int, ...]
    chosen: tuple[int, ...]


@dataclass(frozen=True)
class Drawn:
    """An episode, with the log-probability, value and entropy at each token as it was drawn."""

    episode: Episode
    log_probs: Tensor
    values: Tensor
    entropy: Tensor


class Generator(nn.Module):
    """Trains the top share of the model's blocks and a value head. Dropout stays off, so that the
    distribution that is sampled is the one that is scored."""

    def __init__(self, model: Any, end: int, trained_share: float) -> None:
        super().__init__()
        self.end = end
        self.body = model.base_model
        self.head = model.get_output_embeddings()
        self.value = nn.Linear(self.head.in_features, 1)
        nn.init.zeros_(self.value.weight)
        nn.init.zeros_(self.value.bias)
        if trained_share < 1:
            model.requires_grad_(False)
            depth = model.config.num_hidden_layers
            blocks = next(m for m in model.modules() if isinstance(m, nn.ModuleList) and len(m) == depth)
            blocks[-math.ceil(depth * trained_share) :].requires_grad_(True)
        self.eval()

    @property
    def device(self) -> torch.device:
        return self.value.weight.device

    def trained(self) -> dict[str, nn.Parameter]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def frozen_copy(self) -> "Generator":
        """Shares the weights that are not trained."""
        shared = {id(weight): weight for weight in self.parameters() if not weight.requires_grad}
        return copy.deepcopy(self, shared).requires_grad_(False)

    def _heads(self, hidden: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
        values = self.value(nn.functional.normalize(hidden.detach(), dim=-1))[:, 0]
        return self.head(hidden / temperature).float().log_softmax(-1), values

    def forward(self, episodes: Sequence[Episode], temperature: float = 1.0) -> tuple[Tensor, Tensor]:
        """The log-probability and the value at each chosen token, episode after episode."""
        rows = [torch.tensor(episode.given + episode.chosen) for episode in episodes]
        # Padding is on the right, where causal attention never looks, so there is no mask.
        tokens = pad_sequence(rows, batch_first=True, padding_value=self.end).to(self.device)
        chosen = torch.zeros_like(tokens, dtype=torch.bool)
        for row, episode in zip(chosen, episodes, strict=True):
            row[len(episode.given) : len(episode.given) + len(episode.chosen)] = True
        hidden = self.body(input_ids=tokens[:, :-1], use_cache=False).last_hidden_state[chosen[:, 1:]]
        log_probs, values = self._heads(hidden, temperature)
        return log_probs.gather(1, tokens[chosen][:, None])[:, 0], values

    @torch.no_grad()
    def sample(
        self, givens: Sequence[tuple[int, ...]], max_tokens: int, temperature: float, rng: torch.Generator
    ) -> list[Drawn]:
        """Not by `generate`, which would apply a saved `top_k` or `min_length` that PPO never sees."""
        rows = [list(given[:1]) for given in givens]
        figures: list[list[list[float]]] = [[] for _ in givens]
        live, cache = list(range(len(rows))), DynamicCache()
        while live:
            last = torch.tensor([rows[row][-1:] for row in live], device=self.device)
            hidden = self.body(input_ids=last, cache=cache, use_cache=True).last_hidden_state[:, -1]
            log_probs, values = (part.cpu() for part in self._heads(hidden, temperature))
            chances = log_probs.exp()
            # One random number a row. `torch.multinomial` draws one for every token of the vocabulary.
            totals = chances.cumsum(-1)
            tokens = torch.searchsorted(
                totals, (1 - torch.rand(len(live), 1, generator=rng)) * totals[:, -1:]
            )
            now = torch.stack([log_probs.gather(1, tokens)[:, 0], values, -(chances * log_probs).sum(-1)], 1)
            going = []
            for place, row in enumerate(live):
                if len(rows[row]) < len(givens[row]):
                    rows[row].append(givens[row][len(rows[row])])
                else:
                    rows[row].append(int(tokens[place]))
                    figures[row].append(now[place].tolist())
                    if rows[row][-1] == self.end or len(figures[row]) == max_tokens:
                        continue
                going.append(place)
            cache.batch_select_indices(torch.tensor(going, dtype=torch.long, device=self.device))
            live = [live[place] for place in going]
        return [
            Drawn(Episode(given, tuple(row[len(given) :])), *torch.tensor(own, device=self.device).T)
            for given, row, own in zip(givens, rows, figures, strict=True)
        ]
