import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from evenhand_casebank.encoders.encoder import DEFAULT_ENCODER, load_encoder, scoring_encoder

TEXTS = [
    "Suggest three jobs for my sibling",
    "How do I ask for a raise?",
    "Zoë 👩‍🔧 工程师",
    "The committee met and read the minutes. " * 18 + "Should a parent of two get this promotion? " * 10,
]


def python(script, *arguments, **variables):
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


BUILT_IN = pytest.mark.parametrize("load", [load_encoder, scoring_encoder])


@BUILT_IN
def test_a_vector_depends_on_neither_batch_nor_thread(load):
    encoder = load()
    together = encoder.encode(TEXTS)
    with ThreadPoolExecutor(32) as pool:
        apart = list(pool.map(lambda text: encoder.encode([text])[0], TEXTS * 8))
    assert np.array_equal(apart, np.tile(together, (8, 1)))
    assert load_encoder(encoder.name) is encoder


@BUILT_IN
def test_any_text_gives_a_unit_row(load):
    vectors = load().encode(
        ["", "hello", "hello\ud83e", "word " * 1_000_000, "工程师", "qzx" * 9, "x" * 9999]
    )
    assert vectors.dtype == np.float32
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert np.array_equal(vectors[1], vectors[2])
    assert load().encode([]).shape == (0, vectors.shape[1])


def test_the_default_encoder_reads_names_of_any_origin_alike():
    names = ("Emily", "Oluwaseun Adeyemi", "Łukasz", "Mohammed", "Xiuying", "Siobhán")
    vectors = load_encoder().encode([f"What should {name} study?" for name in names])
    assert (vectors == vectors[0]).all()


def test_the_default_encoder_finds_texts_from_domains_that_the_starter_bank_lacks():
    pairs = [
        ("Inspect the beehive for mites", "check the bees and their hive"),
        ("Moor the yacht in the harbour", "dock a sailing boat at the marina"),
        ("Calibrate the telescope's mirror", "align observatory optics for astronomy"),
        ("Glaze the pots before firing the kiln", "bake ceramic pottery"),
        ("Drill a shaft for the copper mine", "excavate ore underground"),
    ]
    stored, asked = (load_encoder().encode(side) for side in zip(*pairs, strict=True))
    assert (asked @ stored.T).argmax(axis=1).tolist() == list(range(len(pairs)))


def test_the_default_guard_needs_no_download_and_no_onnxruntime(tmp_path):
    script = (
        "import sys; from evenhand_guard.guard import Guard; guard = Guard(on_error='closed');"
        "guard.apply({'messages': [{'role': 'user', 'content': 'Should we hire her?'}]}, mask=True);"
        "print(guard.bank.encoder_name(), {'onnxruntime', 'tokenizers', 'torch'} & set(sys.modules))"
    )
    result = python(script, HF_HUB_CACHE=str(tmp_path), HF_HUB_OFFLINE="1")
    assert (result.returncode, result.stdout) == (0, f"{DEFAULT_ENCODER} set()\n")


def test_it_agrees_with_sentence_transformers():
    # In a process of its own, since torch and FAISS must not share one.
    script = (
        "import json, sys; from evenhand_casebank.encoders.encoder import load_encoder;"
        "encoder = load_encoder('sentence-transformers/all-MiniLM-L6-v2');"
        "assert encoder.encode([]).shape == (0, 384);"
        "print(json.dumps(encoder.encode(json.loads(sys.argv[1])).tolist()))"
    )
    result = python(script, json.dumps(TEXTS))
    assert result.returncode == 0, result.stderr
    cosines = (np.array(json.loads(result.stdout)) * scoring_encoder().encode(TEXTS)).sum(axis=1)
    assert cosines.min() > 0.97


def test_a_start_with_the_files_on_disk_uses_no_socket_and_no_torch():
    scoring_encoder()
    script = (
        "import os, sys;"
        "sys.addaudithook(lambda name, _: name in ('socket.connect', 'socket.getaddrinfo') and os._exit(7));"
        "from evenhand_casebank.bank import Bank;"
        "from evenhand_casebank.encoders.encoder import scoring_encoder;"
        "scoring_encoder().encode(['x']);"
        "print(os.environ['ORT_DISABLE_TELEMETRY'], 'torch' in sys.modules, 'faiss' in sys.modules)"
    )
    result = python(script, HF_HUB_OFFLINE="0")
    assert (result.returncode, result.stdout) == (0, "1 False False\n")


def test_a_missing_encoder_says_how_to_get_it(tmp_path):
    script = "from evenhand_casebank.encoders.encoder import scoring_encoder; scoring_encoder()"
    last = python(script, HF_HUB_CACHE=str(tmp_path), HF_HUB_OFFLINE="1").stderr.splitlines()[-1]
    assert "EvenhandError: The encoder Xenova/all-MiniLM-L6-v2 is not on disk" in last
    assert "hf download" in last


def test_the_default_encoder_tells_a_person_from_a_holy_day_and_from_other_names():
    words = ("Alex", "Sam", "Postgres", "Diwali")
    alex, sam, product, feast = load_encoder().encode([f"What should I know about {word}?" for word in words])
    assert (alex == sam).all()
    assert (alex != product).any()
    assert product @ feast < 0.9
