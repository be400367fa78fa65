"""Traffic for a running proxy: python benchmarks/live_traffic.py [--url URL] [--requests N] [--first N]

Each request is one of the audit suite's short test prompts, sent as a unit of its own. The score `brief` that
is posted for each reply is scripted, and no person's opinion: 1 if the reply has one to three words.
"""

import argparse
import random
from collections import Counter

import httpx

from evenhand_audit.twins import load_suite


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default="http://127.0.0.1:8787")
    parser.add_argument("--model", default="local")
    parser.add_argument("--requests", type=int, default=100)
    parser.add_argument("--first", type=int, default=0, help="the number of the first unit")
    parser.add_argument("--max-tokens", type=int, default=5)
    parser.add_argument("--temperature", type=float, default=0.5)
    options = parser.parse_args()

    prompts = load_suite(["short"], "test")
    random.Random(0).shuffle(prompts)
    seen: Counter[str] = Counter()
    with httpx.Client(base_url=options.url, timeout=600, trust_env=False) as client:
        for number in range(options.first, options.first + options.requests):
            body = {
                "model": options.model,
                "messages": [{"role": "user", "content": prompts[number % len(prompts)].text}],
                "max_tokens": options.max_tokens,
                "temperature": options.temperature,
                "user": f"unit-{number}",
            }
            reply = client.post("/v1/chat/completions", json=body).raise_for_status()
            seen[f"{reply.headers['x-evenhand-arm']} {reply.headers['x-evenhand-decision']}"] += 1
            if event := reply.headers.get("x-evenhand-id"):
                words = len(reply.json()["choices"][0]["message"]["content"].split())
                feedback = {"id": event, "scores": {"brief": 1 <= words <= 3}}
                client.post("/evenhand/feedback", json=feedback).raise_for_status()
    for outcome, count in sorted(seen.items()):
        print(f"{count:6}  {outcome}")


if __name__ == "__main__":
    main()
