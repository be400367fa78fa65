"""Going behind a store's back, on either engine. A `place` is a file's path or a URL, as a user gives it."""

import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

sqlite_only = pytest.mark.parametrize("engine", ["sqlite"], indirect=True)
postgres_only = pytest.mark.parametrize("engine", ["postgres"], indirect=True)


def sql(place, query):
    if isinstance(place, Path):
        with closing(sqlite3.connect(place)) as connection, connection:
            return connection.execute(query).fetchall()
    with psycopg.connect(place, options="-c search_path=evenhand_bank,evenhand_events") as connection:
        cursor = connection.execute(query)
        return cursor.fetchall() if cursor.description else []
