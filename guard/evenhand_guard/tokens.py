"""Token estimates. The upstream's tokenizer is unknown, so they err on the high side for English prose."""

from collections.abc import Iterator, Sequence
from math import ceil

from evenhand_casebank.memo import Memo
from evenhand_fairness.axes.axis import axes_fingerprint
from evenhand_fairness.twins import blind
from evenhand_guard.dialects.turns import Body, ExampleExchange

_BYTES_PER_TOKEN = 3.5
_MESSAGE_TOKENS = 5
_ATTACHMENT_TOKENS = 1500
_ATTACHMENT_CHARS = 2000


def text_tokens(text: str) -> int:
    return ceil(len(text.encode(errors="replace")) / _BYTES_PER_TOKEN)


def exchange_tokens(exchanges: Sequence[ExampleExchange]) -> int:
    return sum(text_tokens(one.prompt) + text_tokens(one.reply) + 2 * _MESSAGE_TOKENS for one in exchanges)


def request_tokens(body: Body, memo: Memo[int]) -> int:
    """Return the size of the body's blind text, so the same for its twin. Keys count, as schemas' keys do."""
    axes = axes_fingerprint()
    return sum(memo.get(_blind_tokens, text, scope=axes) for text in _strings(body))


def _blind_tokens(text: str) -> int:
    # An image or a file arrives as base64, whose length says nothing of its tokens.
    if len(text) > _ATTACHMENT_CHARS and text.isascii() and " " not in text:
        return _ATTACHMENT_TOKENS
    return text_tokens(blind(text))


def _strings(body: Body) -> Iterator[str]:
    pending: list[object] = [body]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            pending += [*value, *value.values()]
        elif isinstance(value, list):
            pending += value
