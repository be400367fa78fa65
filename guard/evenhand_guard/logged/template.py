"""A prompt or a request with `{placeholders}` for values."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evenhand_casebank.records import Record, field_name, read_text
from evenhand_fairness.errors import EvenhandError
from evenhand_guard.dialects.turns import Body
from evenhand_guard.logged.bodies import request_in

PLACEHOLDER = re.compile(r"\{\{ *([^\W\d][\w -]{0,40}?) *\}\}|\{ *([^\W\d][\w -]{0,40}?) *\}")


@dataclass(frozen=True)
class Template:
    body: Body
    dialect: str = "chat"

    @property
    def placeholders(self) -> list[str]:
        """Return the placeholders' names as a table's columns have them: lower case, with `_` for a space."""
        return placeholders_in(json.dumps(self.body, ensure_ascii=False))

    def filled(self, values: Mapping[str, str]) -> Body:
        """Fill in the placeholders.

        Each value goes in once, as text, so its quotes and braces mean nothing.
        """
        body: Body = _filled(self.body, values)
        return body


def placeholders_in(text: str) -> list[str]:
    return list(dict.fromkeys(field_name(one or other) for one, other in PLACEHOLDER.findall(text)))


def fill(text: str, values: Mapping[str, str]) -> str:
    """Fill in the placeholders, leaving any that has no value as it is."""
    return PLACEHOLDER.sub(lambda found: values.get(field_name(found[1] or found[2]), found[0]), text)


def read_template(path: str | Path) -> Template:
    """Read a template: a request body in a `.json` file, or a user's message in any other."""
    path = Path(path)
    text = read_text(path).strip()
    if path.suffix.lower() != ".json":
        return Template({"messages": [{"role": "user", "content": text}]})
    try:
        body = json.loads(text)
    except json.JSONDecodeError as error:
        raise EvenhandError(
            f"{path}, line {error.lineno}: not JSON ({error.msg}). Put each placeholder inside a string."
        ) from None
    except RecursionError:
        body = None
    if not isinstance(body, dict):
        raise EvenhandError(f'{path} is not a request. Give one object, such as {{"messages": [...]}}.')
    found = request_in(Record(path, 1, {"body": body} if "messages" in body else body), None)
    return Template(found.body, found.dialect)


def _filled(value: Any, values: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _filled(member, values) for key, member in value.items()}
    if isinstance(value, list):
        return [_filled(member, values) for member in value]
    return fill(value, values) if isinstance(value, str) else value
