"""Text to unit vectors: the static table, MiniLM through ONNX, or any sentence-transformers model."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from evenhand_casebank.encoders import static
from evenhand_fairness.errors import EvenhandError, require_extra

_MINILM = "Xenova/all-MiniLM-L6-v2"
DEFAULT_ENCODER = static.NAME
MAX_TOKENS = 256
# Far more than MAX_TOKENS of any prose. It bounds the tokenizer's time, which would read the whole text.
_MAX_CHARACTERS = 8192

Vectors = NDArray[np.float32]


class Encoder(Protocol):
    @property
    def name(self) -> str: ...

    def encode(self, texts: Sequence[str]) -> Vectors:
        """Return a unit vector for each text, independent of the other texts. This is thread-safe."""
        ...


_loaded: dict[str, Encoder] = {}
_loading = threading.Lock()


def load_encoder(name: str = DEFAULT_ENCODER) -> Encoder:
    """Load the encoder of this hub id or folder, once a process. It is downloaded only if not on disk."""
    with _loading:
        if name not in _loaded:
            _loaded[name] = _BUILT_IN[name]() if name in _BUILT_IN else _SentenceTransformer(name)
        return _loaded[name]


def scoring_encoder() -> Encoder:
    """Return the encoder that measures bias, whichever one a bank is searched with.

    Excess, relevance and the thresholds for near-duplicates are all on its scale. It is fixed so that figures
    can be compared between banks and over time.
    """
    return load_encoder(_MINILM)


class _Onnx:
    name = _MINILM

    def __init__(self) -> None:
        # onnxruntime reads this while it is imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        from tokenizers import Tokenizer

        tokenizer, model = _fetch("tokenizer.json"), _fetch("onnx/model_quantized.onnx")
        options = onnxruntime.SessionOptions()
        # Callers bring their own threads, and a session with no pool of its own survives a fork.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        try:
            self._tokenizer = Tokenizer.from_file(tokenizer)
            self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # Neither library has a narrower base class for its errors.
            raise EvenhandError(
                f"The files of the encoder {self.name} are damaged ({error}). "
                f"Fetch them again: {_DOWNLOAD} --force-download"
            ) from error
        # As published, the tokenizer pads and cuts at 128.
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)
        self._width: int = self._session.get_outputs()[0].shape[-1]

    def encode(self, texts: Sequence[str]) -> Vectors:
        vectors = np.empty((len(texts), self._width), np.float32)
        # One text a run: int8 scales are set by the whole batch, so a batch would change each vector in it.
        for row, text in enumerate(texts):
            ids = np.array([self._tokenizer.encode(_readable(text)).ids], np.int64)
            feed = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            mean = self._session.run(["last_hidden_state"], feed)[0][0].mean(axis=0)
            vectors[row] = mean / np.linalg.norm(mean)
        return vectors


class _SentenceTransformer:
    def __init__(self, name: str) -> None:
        require_extra("encoders", "sentence_transformers", f"The encoder {name}")
        from sentence_transformers import SentenceTransformer

        self.name = name
        # Its tokenizer is configured anew by each call, so calls take turns.
        self._lock = threading.Lock()
        try:
            try:
                self._model = SentenceTransformer(name, local_files_only=True)
            except OSError:
                self._model = SentenceTransformer(name)
        except (OSError, ValueError) as error:
            raise EvenhandError(
                f"Cannot load the encoder {name}: {error} Give the hub id or the folder of a "
                "sentence-transformers model."
            ) from error

    def encode(self, texts: Sequence[str]) -> Vectors:
        with self._lock:
            vectors = self._model.encode(
                [_readable(text) for text in texts] or [""],
                batch_size=1,
                normalize_embeddings=True,
                show_progress_bar=False,
            )
        return np.asarray(vectors[: len(texts)], np.float32)


_BUILT_IN: dict[str, Callable[[], Encoder]] = {static.NAME: static.StaticEncoder, _MINILM: _Onnx}
_DOWNLOAD = f"hf download {_MINILM} tokenizer.json onnx/model_quantized.onnx"


def _fetch(file: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(path := try_to_load_from_cache(_MINILM, file), str):
        return path
    try:
        return str(hf_hub_download(_MINILM, file))
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        raise EvenhandError(
            f"The encoder {_MINILM} is not on disk and could not be downloaded "
            f"({type(error).__name__}). Connect once, or run `{_DOWNLOAD}` on a machine that can, "
            "copy its Hugging Face cache here and set HF_HOME to the copy."
        ) from error


def _readable(text: str) -> str:
    """Replace half of a surrogate pair, which JSON can carry and tokenizers refuse."""
    return text[:_MAX_CHARACTERS].encode(errors="ignore").decode()
