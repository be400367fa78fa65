"""Where a bank or a store of events is kept: a SQLite file, or a PostgreSQL database."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from evenhand_fairness.errors import EvenhandError

# Wider than what is accepted, since a connection string taken for a path would be quoted with its password.
_NOT_A_PATH = re.compile(r"://|postgres(ql)?:|:[^/\\]+@|(^|[\s;])(password|dbname|host)\s*=", re.IGNORECASE)
# Stricter than libpq, which would take the end of a password that holds @, / or ? for a host, and quote it.
_HOST = r"(?:\[[^\]@/]*\]|[^:@/?,\[\s]*)(?::[0-9]*)?"
_URL = re.compile(
    rf"(?P<scheme>postgres(?:ql)?://)(?:(?P<user>[^:@/?\s]*)(?::[^@/?\s]*)?@)?"
    rf"(?P<place>{_HOST}(?:,{_HOST})*(?:/[^@?\s]*)?)(?:\?(?P<query>[^@\s]*))?"
)
_HARMLESS = re.compile(
    r"host|hostaddr|port|dbname|user|service|target_session_attrs|ssl(mode|rootcert|cert|key)"
)

WRONG_URL = (
    "This is not a file's path or a PostgreSQL URL that can be read. Write it as "
    "postgresql://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE, with libpq's options, and with any "
    "@ / ? % & or space in a value percent-encoded (@ is %40). The password can also go in PGPASSWORD."
)


@dataclass(frozen=True)
class Url:
    """A PostgreSQL database. Printed, compared or logged in any way, it is the URL without its secrets."""

    shown: str
    secret: str = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self.shown


Location = Path | Url


def locate(given: str | Location) -> Location:
    """Parse a path or URL without opening it. An error never quotes `given`, which may hold a password."""
    if isinstance(given, Url):
        return given
    text = str(given)
    if not _NOT_A_PATH.search(text):
        return Path(text).expanduser()
    # A secret mounted from a file usually ends in a line break.
    text = text.strip()
    if not (text.isprintable() and (url := _URL.fullmatch(text))):
        raise EvenhandError(WRONG_URL)
    options = (url["query"] or "").split("&")
    query = "&".join(option for option in options if _HARMLESS.fullmatch(unquote(option.partition("=")[0])))
    user = f"{url['user']}@" if url["user"] else ""
    return Url(url["scheme"] + user + url["place"] + (f"?{query}" if query else ""), text)


def shown(given: str | Location) -> str:
    """Return a location for a message: a path as it was given, or a URL without its secrets."""
    location = locate(given)
    return str(location if isinstance(location, Url) else given)
