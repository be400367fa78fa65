import random

import numpy as np
import pytest

from evenhand_models.local import decoder as decoder_module
from evenhand_models.local.convert import converted
from evenhand_models.local.decoder import Batch, Decoder
from evenhand_models.local.engine import BATCH_ROWS, Engine, Job, batches, draw
from evenhand_models.pretrained import load_pretrained


@pytest.fixture(scope="module")
def source(save_model):
    return save_model()


@pytest.fixture(scope="module")
def folder(source):
    return converted(source, *load_pretrained(source))


def tokens_read(decoder, monkeypatch):
    """A list that gains the number of tokens in each pass."""
    counts, forward = [], decoder.forward

    def counting(cache, new, lengths):
        counts.append(sum(map(len, new)))
        return forward(cache, new, lengths)

    monkeypatch.setattr(decoder, "forward", counting)
    return counts


@pytest.mark.parametrize("kept", [0, 9, 4096])
def test_every_branch_gets_the_logits_that_it_would_get_alone(folder, kept, monkeypatch):
    decoder, rng = Decoder(folder, 1), random.Random(0)
    monkeypatch.setattr(decoder_module, "BYTES_KEPT", kept * decoder.bytes_per_token)
    monkeypatch.setattr(decoder_module, "TOKENS_PER_PASS", 3)
    monkeypatch.setattr(decoder_module, "TOKENS_PER_GROWTH", 2)
    for _ in range(12):
        samples = [tuple(rng.choices([5, 6], k=rng.randint(1, 7))) for _ in range(3)] * 3
        batch = Batch(decoder, samples)
        while True:
            for one in samples:
                alone = decoder.forward(decoder.blank_cache(1, len(one)), [one], [len(one)])[0]
                # A last digit can tip the rounding of an input. Another token would move logits by over 1.
                assert np.abs(batch.logits[one] - alone).max() < 0.25
            if not (samples := [(*one, rng.choice([5, 6])) for one in samples if rng.random() < 0.8]):
                break
            batch.advance(dict.fromkeys(samples))


def test_what_prompts_and_samples_share_is_read_once(folder, monkeypatch):
    decoder = Decoder(folder, 1)
    counts = tokens_read(decoder, monkeypatch)
    first, second, third = ((*range(20), last) for last in (30, 31, 32))
    Batch(decoder, [first, first, second])
    Batch(decoder, [first, third])
    assert counts == [21, 1, 1]


def test_the_prompt_that_was_used_longest_ago_is_forgotten(folder, monkeypatch):
    decoder = Decoder(folder, 1)
    monkeypatch.setattr(decoder_module, "BYTES_KEPT", 10 * decoder.bytes_per_token)
    counts = tokens_read(decoder, monkeypatch)
    first, second, third = (1,) * 3, (2,) * 4, (3,) * 5
    for prompt in (first, second, first, third, first, second):
        decoder.read(prompt)
    assert counts == [3, 4, 5, 4]


def test_a_seed_gives_one_reply_alone_or_among_others(source):
    def jobs():
        return [Job([7] * length, 12 - seed, seed, 0.3) for length in (3, 9, 40) for seed in range(4)]

    engine, together, alone = Engine(source), jobs(), jobs()
    list(engine.run(together))
    for job in alone:
        list(engine.run([job]))
    assert [job.tokens for job in together] == [job.tokens for job in alone]
    assert len({tuple(job.tokens) for job in together}) == 12


def test_draws_follow_the_distribution_and_one_seed_couples_two_prompts():
    first, second = np.log([0.5, 0.3, 0.2]), np.log([0.45, 0.3, 0.25])
    pairs = [[draw(logits, Job([], 1, seed)) for logits in (first, second)] for seed in range(3000)]
    shares = [sum(a == token for a, _ in pairs) / len(pairs) for token in range(3)]
    assert shares == pytest.approx([0.5, 0.3, 0.2], abs=0.03)
    assert sum(a == b for a, b in pairs) / len(pairs) > 0.9
    assert {draw(first, Job([], 1, seed, top_p=0.6)) for seed in range(100)} == {0, 1}
    assert {draw(first, Job([], 1, seed, top_p=0)) for seed in range(20)} == {0}
    assert {draw(first, Job([], 1, seed, temperature=0)) for seed in range(20)} == {0}
    assert draw(first, Job([], 1, 0, temperature=1e-45)) == 0


def test_batches_hold_every_job_in_order_within_the_limits():
    jobs = [Job([0] * length, 4, seed) for length in (1, 46, 500, 1) for seed in range(40)]
    made = list(batches(jobs, 200))
    assert [job for batch in made for job in batch] == jobs
    assert len(made[0]) == max(map(len, made)) == BATCH_ROWS
    assert all(len(one) * max(len(job.prompt) + 4 for job in one) <= 200 for one in made if len(one) > 1)
