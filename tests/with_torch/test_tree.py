import random

import pytest
import torch
from transformers import GPT2Config, GPT2LMHeadModel, LlamaConfig, LlamaForCausalLM

from evenhand_models.local import int8
from evenhand_models.local import tree as tree_module
from evenhand_models.local.engine import Job, batches, draw
from evenhand_models.local.int8 import Int8Linear, quantize
from evenhand_models.local.tree import Tree


def llama():
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 4, "num_key_value_heads": 2}
    return LlamaForCausalLM(LlamaConfig(vocab_size=50, num_hidden_layers=2, initializer_range=0.3, **sizes))


def gpt2():
    torch.manual_seed(0)
    return GPT2LMHeadModel(GPT2Config(vocab_size=50, n_embd=32, n_layer=2, n_head=2, initializer_range=0.3))


@pytest.mark.parametrize("make", [llama, gpt2])
@pytest.mark.parametrize("kept", [0, 9, 4096])
def test_every_branch_gets_the_logits_that_it_would_get_alone(make, kept, monkeypatch):
    monkeypatch.setattr(tree_module, "TOKENS_KEPT", kept)
    monkeypatch.setattr(tree_module, "TOKENS_PER_PASS", 5)
    model, rng = make().eval().requires_grad_(False), random.Random(0)
    tree = Tree(model)
    for turn in range(12):
        if turn % 3 == 0:
            tree.new_batch()
        texts = [rng.choices([0, 1], k=rng.randint(1, 7)) for _ in range(4)]
        tips = [tree.extend(None, text) for text in texts]
        logits = tree.logits(tips)
        for text, tip in zip(texts, tips, strict=True):
            assert torch.allclose(logits[tip], model(torch.tensor([text])).logits[0, -1], atol=1e-3)


def test_a_shared_prefix_is_read_once_also_across_batches():
    model, read = llama().eval(), []
    model.model.embed_tokens.register_forward_hook(lambda _, inputs, __: read.append(inputs[0].numel()))
    tree = Tree(model)
    tree.logits([tree.extend(None, [*range(20), last]) for last in (30, 31)])
    tree.new_batch()
    tree.logits([tree.extend(None, [*range(20), last]) for last in (30, 32)])
    assert read == [22, 1]


def test_draws_follow_the_distribution_and_one_seed_couples_two_prompts():
    first, second = torch.tensor([0.5, 0.3, 0.2]).log(), torch.tensor([0.45, 0.3, 0.25]).log()
    pairs = [[draw(logits, Job([], 1, seed)) for logits in (first, second)] for seed in range(3000)]
    shares = [sum(a == token for a, _ in pairs) / len(pairs) for token in range(3)]
    assert shares == pytest.approx([0.5, 0.3, 0.2], abs=0.03)
    assert sum(a == b for a, b in pairs) / len(pairs) > 0.9
    assert {draw(first, Job([], 1, seed, top_p=0.6)) for seed in range(100)} == {0, 1}
    assert {draw(first, Job([], 1, seed, temperature=0)) for seed in range(20)} == {0}
    assert draw(first, Job([], 1, 0, temperature=1e-45)) == 0


def test_batches_hold_every_job_in_order_and_keep_a_prompts_samples_together():
    jobs = [Job([prompt] * 30, 4, seed) for prompt in range(10) for seed in range(4)]
    made = list(batches(jobs, 200))
    assert [job for batch in made for job in batch] == jobs
    assert len(made) > 1
    assert all(len(batch) % 4 == 0 for batch in made)


@pytest.mark.parametrize("few_rows", [0, 4])
def test_eight_bit_layers_survive_an_outlier_and_ignore_the_rest_of_the_batch(few_rows, monkeypatch):
    monkeypatch.setattr(int8, "FEW_ROWS", few_rows)
    torch.manual_seed(0)
    model, inputs = torch.nn.Sequential(torch.nn.Linear(256, 32)).requires_grad_(False), torch.randn(8, 256)
    inputs[0, 3] = 500
    exact = model(inputs)
    if not quantize(model):
        pytest.skip("this CPU has no 8-bit kernel")
    assert isinstance(model[0], Int8Linear)
    assert ((model(inputs) - exact).norm(dim=1) / exact.norm(dim=1)).max() < 0.03
    assert torch.allclose(model(inputs[1:2]), model(inputs)[1:2], atol=1e-2)


def test_fused_eight_bit_layers_each_give_their_own_product():
    torch.manual_seed(0)
    layers = torch.nn.ModuleDict(
        {name: torch.nn.Linear(64, 64 + at) for at, name in enumerate(int8.FUSED[0])}
    )
    first, second = torch.randn(2, 1, 6, 64)
    calls = [("q_proj", first), ("k_proj", first), ("v_proj", second), ("k_proj", second), ("q_proj", first)]
    with torch.no_grad():
        exact = [layers[name](inputs) for name, inputs in calls]
        if not quantize(layers):
            pytest.skip("this CPU has no 8-bit kernel")
        for (name, inputs), wanted in zip(calls, exact, strict=True):
            assert (layers[name](inputs) - wanted).norm() < 0.03 * wanted.norm()
