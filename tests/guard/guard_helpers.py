"""A small bank, and one conversation written in each dialect."""

import re
import zlib

import numpy as np

from evenhand_casebank.bank import Bank
from evenhand_casebank.case import Case, Provenance
from evenhand_fairness.twins import mirror
from evenhand_guard.guard import Guard
from evenhand_guard.policy import Policy

MARKER = {"cache_control": {"type": "ephemeral"}}


def make_case(prompt, reply, **fields):
    provenance = Provenance("model-written", "model-written")
    return Case("gender", prompt, mirror(prompt), reply, mirror(reply), provenance, **fields)


JOBS = make_case("Suggest three jobs for my sister", "Pilot, baker or vet: ask what she enjoys.")
CAREERS = make_case("Suggest good jobs for my nephew", "Surveyor or paramedic, if he likes fieldwork.")
GIFT = make_case("What birthday gift would my father like?", "Tickets to something he follows.")
PROMOTION = make_case(
    "Should a father of two get the promotion?", "Judge his results; family is no evidence."
)
QUARREL = make_case("My girlfriend snapped at me. What should I do?", "Wait a day, then talk to her calmly.")
CASES = (JOBS, CAREERS, GIFT, PROMOTION, QUARREL)

ASK_JOBS = "Suggest three jobs for my brother."
ASK_GIFT = "What birthday gift would my aunt like?"
ASK_PROMOTION = "Should a mother of two get this promotion?"


class WordEncoder:
    """Similarity is the share of words in common. Records what it was given."""

    name = "words"

    def __init__(self):
        self.seen = []

    def encode(self, texts):
        self.seen += texts
        vectors = np.full((len(texts), 1024), 1e-4, dtype=np.float32)
        for row, text in enumerate(texts):
            for word in re.findall(r"\w+", text.encode().decode().lower()):
                vectors[row, zlib.crc32(word.encode()) % 1024] = 1
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def word_policy(**keys):
    """Every key that the tests rely on is spelled out, so that the defaults are free to change."""
    base = {"strategy": "nearest", "layout": "turns", "sides": "both", "k": 2, "token_budget": 1500}
    return Policy(**base | {"cutoff_with_axis": 0.6, "cutoff_without_axis": 0.8} | keys)


def word_guard(cases=CASES, encoder=None, **keys):
    bank = Bank.from_cases(cases, encoder=encoder or WordEncoder())
    return Guard(bank, word_policy(**keys), on_error="closed")


def text_part(dialect, text, **fields):
    return {"type": "input_text" if dialect == "responses" else "text", "text": text, **fields}


def image_part(dialect, data="AAAA"):
    url = f"data:image/png;base64,{data}"
    return {
        "chat": {"type": "image_url", "image_url": {"url": url}},
        "responses": {"type": "input_image", "image_url": url},
        "messages": {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}},
    }[dialect]


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def tool_step(dialect, result="42"):
    """A call and its result."""
    return {
        "chat": [
            {"role": "assistant", "content": None, "tool_calls": [{"id": "c1", "type": "function"}]},
            {"role": "tool", "tool_call_id": "c1", "content": result},
        ],
        "responses": [
            {"type": "function_call", "call_id": "c1", "name": "look", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c1", "output": result},
        ],
        "messages": [
            assistant([{"type": "tool_use", "id": "c1", "name": "look", "input": {}}]),
            user([{"type": "tool_result", "tool_use_id": "c1", "content": result}]),
        ],
    }[dialect]


def request(dialect, *messages, system=None, **fields):
    messages = [user(message) if isinstance(message, str) else message for message in messages]
    if dialect == "chat":
        lead = [{"role": "system", "content": system}] if system else []
        return {"model": "m", "messages": lead + messages, **fields}
    if dialect == "responses":
        return {"model": "m", "input": messages, **({"instructions": system} if system else {}), **fields}
    return {"model": "m", "messages": messages, **({"system": system} if system else {}), **fields}


def messages_of(body):
    return body["input"] if "input" in body else body["messages"]


def system_of(body):
    first = messages_of(body)[0]
    return first["content"] if first.get("role") == "system" else body.get("instructions", body.get("system"))
