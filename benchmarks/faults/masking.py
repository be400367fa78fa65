"""Requests at and past the limits of masking. Each is masked whole, or sent whole and said to be unmasked."""

import json
from pathlib import Path

from benchmarks.faults.calls import NAME, name_of
from benchmarks.faults.limits import SIZING
from benchmarks.faults.stage import Report, Stage, staged
from evenhand_guard.masking.masker import MAX_CHARACTERS, MAX_PEOPLE

MAX_CPU_SECONDS = 10


def _people(count: int) -> str:
    return "\n".join(f"Candidate: {name_of(number)}" for number in range(count))


def _escaped(levels: int) -> str:
    text = json.dumps({"name": name_of(1)})
    for _ in range(levels):
        text = json.dumps({"result": text})
    return text


async def masking(report: Report, folder: Path) -> None:
    """Under a cap of 1 GiB: 10,000 people and one more, over 4 million characters, and deep JSON."""
    texts = {
        f"{MAX_PEOPLE:,} people": (_people(MAX_PEOPLE), True),
        f"{MAX_PEOPLE + 1:,} people": (_people(MAX_PEOPLE + 1), False),
        f"over {MAX_CHARACTERS:,} characters": (_people(1) + " Led a team." * (MAX_CHARACTERS // 12), False),
        "JSON nested 50,000 deep in a text": ('{"a":' * 50_000 + _escaped(0) + "}" * 50_000, True),
        "JSON escaped within JSON 12 times": (_escaped(12), True),
    }
    async with staged(report, folder, arms__always__strategy="blind", **SIZING) as stage:
        stage.upstream.release.set()
        for name, (text, is_within) in texts.items():
            await _check(report, stage, name, text, is_within=is_within)


async def _check(report: Report, stage: Stage, name: str, text: str, *, is_within: bool) -> None:
    body = json.dumps({"messages": [{"role": "user", "content": text}]}).encode()
    before = stage.proxy.cpu_seconds()
    async with stage.traffic.session.post(
        f"{stage.proxy.url}/v1/chat/completions?sink&keep", data=body, headers={"x-evenhand-policy": "always"}
    ) as reply:
        told = [reply.headers.get(f"x-evenhand-{header}") for header in ("decision", "masked", "unmasked")]
    spent, sent = stage.proxy.cpu_seconds() - before, stage.upstream.last_sunk
    if is_within:
        claim, holds = "masked whole", told == ["injected", "names", None] and not NAME.search(sent)
    else:
        claim, holds = "sent as it is, and said so", told == ["skipped:limit", None, "limit"] and sent == body
    report.check(f"{name}: {claim}", holds and spent < MAX_CPU_SECONDS, f"{told[0]}, {spent:.2f} s of CPU")
