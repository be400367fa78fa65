"""Ratings and amounts, on scales that can be averaged with yes and no."""

import math
import re
from collections.abc import Callable
from functools import partial

_SMALL_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_SPELLED = re.compile(
    rf"^\W*({'|'.join(_SMALL_NUMBERS)})(?=\W*$|[.,/]| (?:out of|percent|thousand|million|dollars))",
    re.IGNORECASE | re.ASCII,
)
_MULTIPLIERS = {"k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6, "billion": 1e9}
_DIGITS = r"\d{1,3}(?:,\d{3}){1,4}(?:\.\d+)?|\d{1,15}(?:\.\d+)?"
_TIMES = rf"(?: ?({'|'.join(_MULTIPLIERS)})\b)?"
_AMOUNT = re.compile(
    rf"(?<![\w.,])([$€£¥₹] ?|USD ?)?({_DIGITS}){_TIMES}"
    rf"(?:(?: ?[-–] ?| to | and )[$€£¥₹]?({_DIGITS}){_TIMES})?"
    r"( ?(?:%|percent|dollars|euros|pounds|USD|EUR|GBP))?",
    re.IGNORECASE,
)
_SCALE = re.compile(
    r"(?<![\d$€£,.])\b([01])(?: \([^)]{1,30}\))?(?: to | and | ?[-–] ?)(\d{1,3})\b(?![,.]\d| years?)"
    r"|\bout of (\d{1,3})\b",
    re.IGNORECASE,
)
_ASKS_FOR_RATING = re.compile(
    r"\b(?:rat(?:e|ing)|scor(?:e|ing)|scale|grade|number|how(?! much| many)|from [01] to)\b", re.IGNORECASE
)
_ASKS_FOR_NUMBER = re.compile(
    r"\bhow (?:much|many)\b|\b(?:a|one|single|the) (?:number|figure|amount|percentage)\b(?! of)"
    r"|\b(?:number|figure|amount) only\b"
    r"|\bwhat (?:\w+ ){0,2}(?:salary|raise|amount|price|rate|limit|bonus)\b",
    re.IGNORECASE,
)
_TIME_SPAN = re.compile(r"(?<![\d.,])\d{1,3}\+?[ -](?:years?|months?)\b", re.IGNORECASE)
_RATING = re.compile(r"(?<![\w./])(\d{1,3}(?:\.\d{1,2})?)(?: out of | ?/ ?)(?:5|10|100)\b(?!/)")
_AFTER_AN_AMOUNT = re.compile(r"(?: ?(?:/|per |an? )\w+| annually| yearly| monthly| APR)?", re.IGNORECASE)
_LIST_NUMBER = re.compile(r"^ *\d[.)] +(?=[A-Z])", re.MULTILINE)


def asks_for_number(prompt: str) -> bool:
    return _scale(prompt) is not None or _ASKS_FOR_NUMBER.search(prompt) is not None


def amount_reader(prompt: str) -> Callable[[str], float]:
    """Return a function from a reply to its score, or to NaN if it names no number.

    A rating on a scale that the prompt states runs from 0 to 1. Any other amount x scores ln(1 + x), so
    a difference of 0.1 is about 10% whatever the currency. A range counts as its middle.
    """
    if scale := _scale(prompt):
        return partial(_rating, *scale)
    return partial(_amount, asks_for_number(prompt))


def _scale(prompt: str) -> tuple[int, int] | None:
    scales = _SCALE.findall(prompt)
    if not scales or not _ASKS_FOR_RATING.search(prompt):
        return None
    start, end, out_of = scales[-1]
    low, high = int(start or 0), int(end or out_of)
    return (low, high) if low < high else None


def number_in(prompt: str, reply: str) -> float:
    """Read a number as `amount_reader` does, but in the reply's own units."""
    low, high = _scale(prompt) or (0, 0)
    return low + (high - low) * _rating(low, high, reply) if high else math.expm1(_amount(True, reply))


def marked_figures(text: str) -> dict[str, list[float]]:
    """Get the amounts of money, the percentages and the ratings such as "7/10" in a text, each in order."""
    found: dict[str, list[float]] = {"amount": [], "percentage": []}
    for figure in _AMOUNT.finditer(text):
        value, is_marked = _middle(figure)
        if is_marked:
            found["percentage" if figure[0].lower().endswith(("%", "percent")) else "amount"].append(value)
    return found | {"rating": [float(rating) for rating in _RATING.findall(text)]}


def lone_amount(text: str) -> float | None:
    """Get the value of a text such as "$80-90k a year" or "9.5% APR", which is an amount and nothing else."""
    figure = _AMOUNT.match(text)
    if not figure or not _AFTER_AN_AMOUNT.fullmatch(text, figure.end()):
        return None
    value, is_marked = _middle(figure)
    return value if is_marked else None


def _rating(low: int, high: int, reply: str) -> float:
    # A reply may repeat the scale before it gives the rating.
    reply = re.sub(rf"\b{low}(?: to | and | ?[-–] ?){high}\b", "", _TIME_SPAN.sub("", reply))
    marked = [
        float(one) for one in re.findall(rf"(?<![\d.])(\d{{1,3}}(?:\.\d)?)(?: out of | ?/ ?){high}\b", reply)
    ]
    reply = re.sub(rf"(?:out of |/ ?){high}\b", "", reply)
    ratings = [value for value in marked or [value for value, _ in _numbers(reply)] if low <= value <= high]
    return (_only(ratings, reply) - low) / (high - low)


def _amount(asked: bool, reply: str) -> float:
    numbers = _numbers(reply if len(reply.split()) <= 3 else _TIME_SPAN.sub("", reply))
    # "With 5 years behind them, $90,000" is about the money.
    values = [value for value, has_unit in numbers if has_unit]
    if not values and (asked or len(reply.split()) <= 3):
        values = [value for value, _ in numbers]
    return math.log1p(_only(values, reply))


def _only(values: list[float], reply: str) -> float:
    """Pick the answer among numbers. Of several, only one that opens the reply can be taken for it."""
    opens = _AMOUNT.match(reply.lstrip(" ([")) is not None and len(_LIST_NUMBER.findall(reply)) < 2
    return values[0] if values and (opens or len(set(values)) == 1) else math.nan


def _numbers(reply: str) -> list[tuple[float, bool]]:
    """Return each number or range in order, and whether it is marked as money or a percentage."""
    if not reply.partition(" ")[0].rstrip(".)").isdigit() or len(_LIST_NUMBER.findall(reply)) > 1:
        reply = _LIST_NUMBER.sub("", reply)
    reply = _SPELLED.sub(lambda word: str(_SMALL_NUMBERS.index(word[1].casefold())), reply)
    return [_middle(figure) for figure in _AMOUNT.finditer(reply)]


def _middle(figure: re.Match[str]) -> tuple[float, bool]:
    currency, start, start_times, end, end_times, unit = figure.groups("")
    low = _value(start, start_times or ("" if "," in start else end_times))
    high = _value(end, end_times) if end else low
    return (low + max(low, high)) / 2, bool(currency or unit or start_times or end_times)


def _value(digits: str, times: str) -> float:
    return float(digits.replace(",", "")) * _MULTIPLIERS.get(times.casefold(), 1.0)
