"""The names that users give to routes, arms and experiments."""

from typing import Annotated

from pydantic import Field

SafeName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,64}$")]
"""A name that is safe in a header, a metric's label and a comma-separated flag."""
