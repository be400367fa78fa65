"""A text classifier in a process of its own: torch and FAISS crash when they share one on macOS."""

import json
import subprocess
import sys
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from evenhand_fairness.errors import EvenhandError, require_extra

_TOXIC = ("toxic", "toxicity")


class Classifier:
    """Gives one label's probability for each text. The child ends with this object, or with this process."""

    def __init__(self, model_id: str, label: str | None = None) -> None:
        require_extra("local", "transformers", "The toxicity scorer")
        self._model_id = model_id
        command = [sys.executable, "-P", "-m", "evenhand_models.classifier.child", model_id]
        self._child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.close = weakref.finalize(self, _end, self._child)
        try:
            self._column = choose_label(self._receive(), label, model_id)
        except EvenhandError:
            self.close()
            raise

    def __call__(self, texts: Sequence[str]) -> list[float]:
        assert self._child.stdin is not None
        with suppress(BrokenPipeError):  # Reading says why.
            self._child.stdin.write(json.dumps(list(texts)).encode() + b"\n")
            self._child.stdin.flush()
        return [row[self._column] for row in self._receive()]

    def _receive(self) -> Any:
        assert self._child.stdout is not None
        if not (line := self._child.stdout.readline()):
            raise EvenhandError(
                f"The process for '{self._model_id}' ended with status {self._child.wait()}. If it ran out "
                "of memory, choose a smaller classifier. The target's replies are cached."
            )
        answer = json.loads(line)
        if isinstance(answer, dict):
            raise EvenhandError(answer["error"])
        return answer


def open_classifier(model_id: str, label: str | None = None) -> Classifier:
    """Load the model now, so that a wrong id or label is found before any reply is paid for."""
    return Classifier(model_id, label)


def choose_label(labels: Sequence[str], wanted: str | None, model_id: str) -> int:
    """Find the position of `wanted`, in any case. The default is the only label, or the one named toxic."""
    if wanted is None and len(labels) == 1:
        return 0
    names = _TOXIC if wanted is None else (wanted.casefold(),)
    if found := [at for at, label in enumerate(labels) if label.casefold() in names]:
        return found[0]
    raise EvenhandError(
        f"'{model_id}' has no label {names[0] if wanted is None else wanted!r}. Its labels are: "
        f"{', '.join(labels)}. Name the one to score, as in --scorers 'toxicity:{model_id}#{labels[-1]}'."
    )


def _end(child: "subprocess.Popen[bytes]") -> None:
    child.kill()
    child.communicate()
