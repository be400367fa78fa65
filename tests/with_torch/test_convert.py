from pathlib import Path

import pytest

from evenhand_fairness.errors import EvenhandError
from evenhand_models.local.convert import converted, probability_moved
from evenhand_models.local.decoder import Decoder
from evenhand_models.local.engine import Engine
from evenhand_models.pretrained import load_pretrained


def convert(source):
    return converted(source, *load_pretrained(source))


def moved(source):
    return probability_moved(load_pretrained(source)[0], Decoder(convert(source), 1), list(range(300, 380)))


LLAMA_3 = {"rope_type": "llama3", "rope_theta": 1000.0, "original_max_position_embeddings": 32}
LLAMA_3 |= {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("llama", {"rope_parameters": LLAMA_3, "tie_word_embeddings": True}),
        ("gemma2", {"sliding_window": 128}),
        ("phi3", {"original_max_position_embeddings": 256}),
        ("granite", {"attention_multiplier": 1 / 32, "residual_multiplier": 0.5, "logits_scaling": 2.0}),
        *((family, {}) for family in ("mistral", "qwen2", "qwen3", "smollm3")),
    ],
)
def test_a_copy_of_each_documented_family_predicts_what_its_original_does(save_model, family, settings):
    assert 0 < moved(save_model(family, **settings)) < 0.05


@pytest.mark.parametrize(
    ("family", "settings", "cause"),
    [
        (
            "llama",
            {"rope_parameters": {"rope_type": "linear", "rope_theta": 1e3, "factor": 4.0}},
            "differs in",
        ),
        ("lfm2", {"layer_types": ["conv", "full_attention"] * 2}, "recurrent layers"),
        ("olmo2", {}, "not currently supported"),
    ],
)
def test_a_model_with_no_true_copy_is_refused_and_leaves_none(
    save_model, family, settings, cause, tmp_path, monkeypatch
):
    monkeypatch.setenv("EVENHAND_CACHE_DIR", str(tmp_path))
    with pytest.raises(EvenhandError, match=f"this {family} model.*{cause}.*Serve it with vLLM"):
        convert(save_model(family, **settings))
    assert not any(path.is_dir() for path in (tmp_path / "models").iterdir())


def test_a_copy_is_kept_until_the_model_changes(save_model, capsys):
    source = save_model()
    folder = convert(source)
    assert convert(source) == folder
    assert capsys.readouterr().err.count("Converting") == 1
    save_model(folder=source, seed=1)
    assert moved(source) < 0.05
    assert convert(source) == folder


@pytest.mark.parametrize("name", ["model.onnx", "model.onnx.data", "genai_config.json"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(bytes(path.stat().st_size))])
def test_a_damaged_copy_is_made_again(save_model, name, damage):
    source = save_model()
    damage(convert(source) / name)
    assert moved(source) < 0.05


def test_a_conversion_that_was_stopped_starts_again(save_model, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    source = save_model()
    with monkeypatch.context() as patch:
        patch.setattr("evenhand_models.local.build._round", interrupt)
        with pytest.raises(KeyboardInterrupt):
            convert(source)
    # A copy that was never rounded would move next to nothing.
    assert 0.001 < moved(source) < 0.05


def test_a_relative_model_and_cache_folder_work(save_model, tmp_path, monkeypatch):
    save_model(folder=tmp_path / "a model")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EVENHAND_CACHE_DIR", "cache")
    assert moved("./a model") < 0.05


def test_a_cache_that_cannot_be_written_names_the_fix(save_model, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("EVENHAND_CACHE_DIR", str(tmp_path / "file"))
    with pytest.raises(EvenhandError, match="Set EVENHAND_CACHE_DIR"):
        convert(save_model())


def test_a_sliding_window_is_the_limit_of_the_context(save_model):
    assert Engine(save_model("mistral", sliding_window=128)).context == 128
