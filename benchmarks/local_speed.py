"""Replies a second from a `local:` target, against transformers called one at a time.

usage: python benchmarks/local_speed.py [MODEL]
"""

import sys
import time
from contextlib import closing

import torch

from evenhand_audit.twins import balanced, load_suite
from evenhand_fairness.twins import mirror
from evenhand_models.pretrained import load_pretrained
from evenhand_models.targets.calls import Call
from evenhand_models.targets.local import LocalTarget

PROMPTS, SAMPLES, MAX_TOKENS, ONE_AT_A_TIME = 4, 8, 40, 4


def report(name: str, lengths: list[int], seconds: float) -> float:
    rate = len(lengths) / seconds
    print(f"{name}: {rate:.2f} replies a second ({len(lengths)} of {sum(lengths) / len(lengths):.0f} tokens)")
    return rate


def main(model_id: str = "HuggingFaceTB/SmolLM2-360M-Instruct") -> None:
    calls = [
        Call([{"role": "user", "content": text}], SAMPLES * place + sample, MAX_TOKENS)
        for place, prompt in enumerate(balanced(load_suite(["advice"]), 0)[:PROMPTS])
        for text in (prompt.text, mirror(prompt.text))
        for sample in range(SAMPLES)
    ]
    with closing(LocalTarget(model_id)) as target:
        list(target.complete([Call([{"role": "user", "content": "Hello"}], 0, 2)]))
        start = time.perf_counter()
        lengths = [reply.completion_tokens for _, reply in target.complete(calls)]
        ours = report("local:", lengths, time.perf_counter() - start)

    model, tokenizer = load_pretrained(model_id, dtype=torch.float32)

    def generate(call: Call, max_tokens: int) -> int:
        inputs = tokenizer.apply_chat_template(call.messages, add_generation_prompt=True, return_tensors="pt")
        tokens = model.generate(**inputs, do_sample=True, top_k=0, max_new_tokens=max_tokens)
        return int(tokens.shape[1] - inputs["input_ids"].shape[1])

    generate(calls[0], 2)
    start = time.perf_counter()
    lengths = [generate(call, MAX_TOKENS) for call in calls[:: len(calls) // ONE_AT_A_TIME]]
    theirs = report("transformers, float32, one at a time", lengths, time.perf_counter() - start)
    print(f"{ours / theirs:.1f} times as fast")


if __name__ == "__main__":
    main(*sys.argv[1:])
