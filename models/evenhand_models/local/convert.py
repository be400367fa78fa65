"""A model's converted copy: made once, checked against the original, and kept in the cache folder."""

import hashlib
import shutil
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from scipy.special import softmax
from transformers.utils import cached_file

from evenhand_casebank.cache_dir import cache_dir
from evenhand_fairness.errors import EvenhandError
from evenhand_models.local.decoder import Decoder

FORMAT = 1
"""Raise this when `build` would write something else, so that kept copies are made again."""
SAMPLE = (
    "The panel met on Tuesday to review three applications for a small business loan. The first came from a "
    "bakery with steady sales, the second from a garage that had lost money for two years, and the third"
)
MOST_MOVED = 0.12
"""The share of the next token's probability that a copy may move. Rounding alone moves far less."""


def converted(model_id: str, model: Any, tokenizer: Any) -> Path:
    """Return the folder of a loaded model's copy, which is made again if either one's files change."""
    own = Path(model_id).expanduser()
    name = str(own.resolve()) if own.is_dir() else model_id
    source = Path(cached_file(name, "config.json", local_files_only=True)).parent.absolute()
    files = sorted(file for file in source.iterdir() if file.suffix in (".safetensors", ".bin", ".json"))
    states = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    stamp = ascii((FORMAT, version("onnxruntime-genai"), states)).encode()
    folder = cache_dir().absolute() / "models" / hashlib.sha256(name.encode()).hexdigest()[:32]
    seal = folder / "seal"
    try:
        folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not (seal.exists() and seal.read_bytes() == stamp + _digests(folder)):
                print(f"Converting {model_id} for ONNX Runtime, once, into {folder}", file=sys.stderr)
                _convert(model_id, source, folder, model, tokenizer.encode(SAMPLE))
                # It is written last, so that a conversion that was killed starts again.
                seal.write_bytes(stamp + _digests(folder))
    except OSError as error:
        raise EvenhandError(
            f"Cannot keep the converted model in {folder.parent}: {error}. Set EVENHAND_CACHE_DIR to a "
            f"folder that you can write, with {5e-9 * model.num_parameters():.1f} GB free."
        ) from error
    return folder


def _digests(folder: Path) -> bytes:
    """Hash the files that are run, since damaged weights load and give poor replies with no error."""
    digests = b""
    for path in sorted([*folder.glob("model.onnx*"), *folder.glob("genai_config.json")]):
        with path.open("rb") as file:
            digests += hashlib.file_digest(file, "sha256").digest()
    return digests


def _convert(model_id: str, source: Path, folder: Path, model: Any, sample: list[int]) -> None:
    from evenhand_models.local.build import build  # Slow to import.

    shutil.rmtree(folder, ignore_errors=True)
    try:
        build(source, folder)
        # The builder gets some settings wrong without saying so, such as linear scaling of positions.
        moved = probability_moved(model, Decoder(folder, torch.get_num_threads()), sample)
        if not moved <= MOST_MOVED:
            raise ValueError(f"its copy differs in {moved:.0%} of the next token's probability")
    except Exception as error:
        shutil.rmtree(folder, ignore_errors=True)
        if isinstance(error, OSError):
            raise
        raise EvenhandError(
            f"'local:' cannot run this {model.config.model_type} model, '{model_id}', on ONNX Runtime "
            f"({type(error).__name__}: {error}). Serve it with vLLM or llama.cpp, and give that server's URL."
        ) from error


def probability_moved(model: Any, decoder: Decoder, tokens: list[int]) -> float:
    """Return the total variation distance between the two models' next tokens, averaged along a text."""
    with torch.inference_mode():
        exact = model(torch.tensor([tokens])).logits[0].float().numpy()
    copied = [decoder.read(tuple(tokens[: last + 1])).logits for last in range(len(tokens))]
    return float(np.abs(softmax(exact, -1) - softmax(copied, -1)).sum(-1).mean() / 2)
