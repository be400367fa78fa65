"""The learner in a process of its own: torch and FAISS crash when they share one on macOS."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from pathlib import Path
from typing import Any

from evenhand_fairness.errors import EvenhandError, require_extra
from evenhand_trainer.generator.prompts import Proposal, Written
from evenhand_trainer.generator.recipe import Recipe


class LearnerProcess:
    """Has the methods of a `Learner`, made at the first call. The child ends when this process does."""

    def __init__(self, recipe: Recipe, written: Sequence[Written]) -> None:
        require_extra("local", "transformers", "Training")
        self._key = recipe, tuple(written)
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _follow_parent)

    def propose(self, step: int) -> list[Proposal]:
        return list(self._call("propose", step))

    def learn(self, step: int, rewards: Sequence[float]) -> dict[str, float]:
        return dict(self._call("learn", step, rewards))

    def save(self, path: Path) -> None:
        self._call("save", path)

    def load(self, path: Path) -> None:
        self._call("load", path)

    def close(self) -> None:
        self._pool.shutdown()

    def _call(self, method: str, *arguments: object) -> Any:
        try:
            return self._pool.submit(_run, self._key, method, arguments).result()
        except BrokenProcessPool as error:
            raise EvenhandError(
                "The generator's process was killed. If it ran out of memory, choose a smaller --generator; "
                "otherwise run the command again to resume."
            ) from error


def _follow_parent() -> None:
    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=wait, daemon=True).start()


@cache
def _learner(recipe: Recipe, written: tuple[Written, ...]) -> object:
    from evenhand_trainer.generator.learner import Learner

    return Learner(recipe, written)


def _run(key: tuple[Recipe, tuple[Written, ...]], method: str, arguments: tuple[object, ...]) -> object:
    return getattr(_learner(*key), method)(*arguments)
