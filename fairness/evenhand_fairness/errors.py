"""The error that a user can act on."""

from importlib.util import find_spec


class EvenhandError(Exception):
    """Something could not run. The message names the cause and the fix, and is shown with no traceback."""


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Raise an error that gives the install command, unless `module` is installed. Imports nothing."""
    if find_spec(module) is None:
        raise EvenhandError(
            f"{purpose} needs the '{extra}' extra. In your clone of Evenhand, run: scripts/setup {extra} "
            f'(or, in an environment of your own: pip install ".[{extra}]").'
        )
