"""Loading a Hugging Face model, from disk where it is already there."""

from pathlib import Path
from typing import Any

from evenhand_fairness.errors import EvenhandError


def load_pretrained(model_id: str, **options: Any) -> tuple[Any, Any]:
    """A causal language model and its tokenizer. Opens no connection once both are on disk."""
    if model_id.startswith(("/", ".", "~")):
        model_id = str(Path(model_id).expanduser())
        if not Path(model_id).is_dir():
            raise EvenhandError(f"There is no folder {model_id}. Give a model's folder, or its hub id.")
    from transformers import AutoModelForCausalLM, AutoTokenizer
    from transformers.utils import logging

    logging.set_verbosity_error()

    def load(offline: bool) -> tuple[Any, Any]:
        model = AutoModelForCausalLM.from_pretrained(model_id, local_files_only=offline, **options)
        return model.eval(), AutoTokenizer.from_pretrained(model_id, local_files_only=offline)

    try:
        logging.disable_progress_bar()
        return load(offline=True)
    except (OSError, ValueError):
        logging.enable_progress_bar()
    try:
        return load(offline=False)
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise EvenhandError(
            f"Cannot load the model '{model_id}': {cause} Give the id of a causal language model on "
            "huggingface.co, which must be reachable the first time, or a folder that holds one."
        ) from error
