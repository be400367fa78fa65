"""Loading a Hugging Face model, from disk where it is already there."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from evenhand_fairness.errors import EvenhandError

T = TypeVar("T")


def load_pretrained(model_id: str, **options: Any) -> tuple[Any, Any]:
    """Load a causal language model and its tokenizer. No connection is opened once both are on disk."""

    def load(source: str, offline: bool) -> tuple[Any, Any]:
        from transformers import AutoModelForCausalLM, AutoTokenizer

        model = AutoModelForCausalLM.from_pretrained(source, local_files_only=offline, **options)
        return model.eval(), AutoTokenizer.from_pretrained(source, local_files_only=offline)

    return disk_first(model_id, load, "causal language model")


def disk_first(model_id: str, load: Callable[[str, bool], T], kind: str) -> T:
    """Call `load(source, offline)` offline, and then online if the model is not on disk."""
    if model_id.startswith(("/", ".", "~")):
        model_id = str(Path(model_id).expanduser())
        if not Path(model_id).is_dir():
            raise EvenhandError(f"There is no folder {model_id}. Give a model's folder, or its hub id.")
    from huggingface_hub import try_to_load_from_cache
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    with suppress(OSError, ValueError):
        # A download that stopped before this file would load offline, but with no chat template.
        if Path(model_id).is_dir() or try_to_load_from_cache(model_id, "tokenizer_config.json") is not None:
            return load(model_id, True)
    logging.enable_progress_bar()
    try:
        return load(model_id, False)
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise EvenhandError(
            f"Cannot load the model '{model_id}': {cause} Give the id of a {kind} on "
            "huggingface.co, which must be reachable the first time, or a folder that holds one."
        ) from error
