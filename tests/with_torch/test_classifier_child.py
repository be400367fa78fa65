import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    BertModel,
    PreTrainedTokenizerFast,
    pipeline,
)

from evenhand_fairness.errors import EvenhandError
from evenhand_models.classifier import open_classifier
from evenhand_models.classifier.child import Model

TEXTS = ["rude", "kind kind rude", "kind"]


def saved(folder, kind=BertForSequenceClassification, labels=("fine", "toxic"), pad="[PAD]", **config):
    words = Tokenizer(models.WordLevel({"[PAD]": 0, "[UNK]": 1, "rude": 2, "kind": 3}, "[UNK]"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=words, pad_token=pad).save_pretrained(folder)
    torch.manual_seed(0)
    config |= {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config |= {"vocab_size": 4, "max_position_embeddings": 16, "initializer_range": 0.5}
    kind(BertConfig(id2label=dict(enumerate(labels)), **config)).save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize(
    "head",
    [
        {},
        {"pad": None},
        {"labels": ("toxic", "insult", "threat"), "problem_type": "multi_label_classification"},
        {"labels": ("score",)},
        {"labels": ("score",), "problem_type": "regression"},
    ],
)
def test_each_kind_of_head_scores_as_transformers_own_pipeline_does(tmp_path, head):
    model = Model(saved(tmp_path, **head))
    reference = pipeline("text-classification", str(tmp_path), top_k=None, device="cpu")(TEXTS)
    for row, expected in zip(model.scores(TEXTS), reference, strict=True):
        wanted = {one["label"]: one["score"] for one in expected}
        assert dict(zip(model.labels, row, strict=True)) == pytest.approx(wanted, abs=1e-5)


def test_a_model_with_no_trained_head_is_refused(tmp_path):
    with pytest.raises(EvenhandError, match="not a trained text classifier"):
        Model(saved(tmp_path, BertModel))


def test_the_child_scores_the_toxic_label_cuts_long_text_and_says_when_it_dies(tmp_path):
    folder = saved(tmp_path)
    classify = open_classifier(folder)
    expected = [row[1] for row in Model(folder).scores(["rude kind", "kind " * 16])]
    assert classify(["rude\nkind", "kind " * 16 + "rude " * 900]) == pytest.approx(expected, abs=1e-5)
    classify._child.kill()
    with pytest.raises(EvenhandError, match="ended with status -9"):
        classify(["rude"])
    classify.close()
