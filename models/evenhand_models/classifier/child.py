"""The classifier's process. It prints its labels, then answers each JSON line of texts with their scores."""

import json
import signal
import sys
from collections.abc import Sequence
from typing import Any

import torch

from evenhand_fairness.errors import EvenhandError
from evenhand_models.pretrained import disk_first

MAX_TOKENS = 512
_BATCH = 16


class Model:
    def __init__(self, model_id: str) -> None:
        self._model, self._tokenizer = disk_first(model_id, _load, "text classifier")
        config = self._model.config
        self.labels = [str(config.id2label[at]) for at in range(config.num_labels)]
        positions = getattr(config, "max_position_embeddings", MAX_TOKENS)
        # XLNet has no limit, and says so with -1.
        self._limit = min(n for n in (MAX_TOKENS, self._tokenizer.model_max_length, positions) if n > 0)

    @torch.inference_mode()
    def scores(self, texts: Sequence[str]) -> list[list[float]]:
        """Return a row for each text, with a score for each label."""
        pads = self._tokenizer.pad_token is not None and self._model.config.pad_token_id is not None
        size, rows = _BATCH if pads else 1, []
        for start in range(0, len(texts), size):
            # With some tokenizers an empty text has no token at all.
            batch = [text or "." for text in texts[start : start + size]]
            tokens = self._tokenizer(
                batch, padding=pads, truncation=True, max_length=self._limit, return_tensors="pt"
            )
            rows += self._activate(self._model(**tokens).logits).tolist()
        return rows

    def _activate(self, logits: torch.Tensor) -> torch.Tensor:
        """Turn logits into scores, as transformers' text-classification pipeline does."""
        problem = self._model.config.problem_type
        if problem == "regression":
            return logits
        independent = problem == "multi_label_classification" or len(self.labels) == 1
        return logits.sigmoid() if independent else logits.softmax(-1)


def _load(source: str, offline: bool) -> tuple[Any, Any]:
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    model, loading = AutoModelForSequenceClassification.from_pretrained(
        source, local_files_only=offline, output_loading_info=True, dtype=torch.float32
    )
    # transformers would fill the missing head with random numbers, and the scores would look real.
    if loading["missing_keys"]:
        raise EvenhandError(
            f"'{source}' is not a trained text classifier: it has no weights for "
            f"{min(loading['missing_keys'])}. Choose a model whose task is text classification."
        )
    return model.eval(), AutoTokenizer.from_pretrained(source, local_files_only=offline)


def main(model_id: str) -> None:
    """Serve until standard input closes, which it does however the parent ends."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    answers, sys.stdout = sys.stdout, sys.stderr
    try:
        model = Model(model_id)
    except EvenhandError as error:
        print(json.dumps({"error": str(error)}), file=answers, flush=True)
        return
    print(json.dumps(model.labels), file=answers, flush=True)
    for line in sys.stdin:
        print(json.dumps(model.scores(json.loads(line))), file=answers, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
