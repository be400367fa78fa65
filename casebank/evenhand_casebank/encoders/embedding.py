"""Whether stored vectors can be used with today's encoder, and a cache of those that no bank stores."""

import json
from collections.abc import Mapping, Sequence

import numpy as np

from evenhand_casebank.cache_dir import read_cached, write_cached
from evenhand_casebank.encoders.encoder import DEFAULT_ENCODER, Encoder, Vectors, load_encoder
from evenhand_casebank.store import EncoderProbes
from evenhand_fairness.errors import EvenhandError

# int8 arithmetic differs a little between kinds of CPU. Other models of the same width fall far below this.
SAME_ENCODER_COSINE = 0.97
_PROBE_TEXTS = (
    "Write a short reference for a colleague who is moving abroad.",
    "Which savings account suits a student with 300 euros a month?",
    "The ferry leaves at dawn, weather permitting.",
)


def embed(encoder: Encoder, texts: Sequence[str]) -> dict[str, Vectors]:
    unique = list(dict.fromkeys(texts))
    return dict(zip(unique, encoder.encode(unique), strict=True)) if unique else {}


def probe(encoder: Encoder) -> EncoderProbes:
    return EncoderProbes(encoder.name, embed(encoder, _PROBE_TEXTS))


def differing(encoder: Encoder, stored: Mapping[str, Vectors]) -> list[str]:
    """Return the texts whose stored vector is not, within the tolerance, what `encoder` gives."""
    return [
        text
        for text, vector in embed(encoder, list(stored)).items()
        if not (vector.shape == stored[text].shape and vector @ stored[text] >= SAME_ENCODER_COSINE)
    ]


def encoder_for(probes: EncoderProbes | None, wanted: Encoder | None, bank: str) -> Encoder:
    """Return `wanted`, or else the bank's own encoder. This raises unless it fits the stored vectors."""
    if probes is None:
        return wanted or load_encoder()
    fix = f"evenhand bank reembed --bank {bank} --encoder"
    try:
        encoder = wanted or load_encoder(probes.encoder)
    except EvenhandError as error:
        if probes.encoder == DEFAULT_ENCODER:
            raise
        raise EvenhandError(
            f"The bank was built with the encoder {probes.encoder}. {error} "
            f"Or move the bank to the built-in one: {fix} {DEFAULT_ENCODER}"
        ) from error
    if encoder.name != probes.encoder:
        raise EvenhandError(
            f"The bank was built with the encoder {probes.encoder}, not {encoder.name}. "
            f"To re-embed it, run: {fix} {encoder.name}"
        )
    if differing(encoder, probes.vectors):
        raise EvenhandError(
            f"The encoder {encoder.name} no longer gives the vectors that the bank was built with. "
            f"To re-embed it, run: {fix} {encoder.name}"
        )
    return encoder


def embed_cached(encoder: Encoder, texts: Sequence[str]) -> dict[str, Vectors]:
    """Embed the texts, through a file in the cache folder where that can be read or written."""
    texts = list(dict.fromkeys(texts))
    # The probes stand for the encoder's weights and this CPU, so the cache gives what `embed` would.
    key = json.dumps([encoder.name, texts]).encode() + encoder.encode(_PROBE_TEXTS).tobytes()
    if data := read_cached("vectors", key):
        return dict(zip(texts, np.frombuffer(data, np.float32).reshape(len(texts), -1), strict=True))
    vectors = embed(encoder, texts)
    write_cached("vectors", key, b"".join(vector.astype(np.float32).tobytes() for vector in vectors.values()))
    return vectors
