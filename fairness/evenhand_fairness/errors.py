"""The error that a user can act on."""

import json
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote, urlsplit


class EvenhandError(Exception):
    """Something could not run. The message names the cause and the fix, and is shown with no traceback."""


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Raise an error that gives the install command, unless `module` is installed. Does not import it."""
    if find_spec(module) is None:
        command = shlex.join(install_command(extra))
        raise EvenhandError(f"{purpose} needs the '{extra}' extra. To install it, run: {command}")


def install_command(extra: str) -> list[str]:
    """Return the command that adds an extra to this environment, without replacing Evenhand itself."""
    from importlib.metadata import distribution  # Slow to import, and every command imports this module.

    installed = distribution("evenhand")
    pip = [sys.executable, "-m", "pip", "install"]
    if (installed.read_text("INSTALLER") or "").strip() == "uv":
        # An environment that uv makes has no pip.
        pip = ["uv", "pip", "install", "--python", sys.executable]
    # The name alone would be looked up on PyPI, where Evenhand is not. Installers record the source here,
    # unless it was an index: packaging.python.org/specifications/direct-url
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if not origin:
        return [*pip, f"evenhand[{extra}]=={installed.version}"]
    url = origin["url"]
    if origin.get("dir_info", {}).get("editable"):
        clone = Path(unquote(urlsplit(url).path))
        if Path(sys.prefix).resolve() == (clone / ".venv").resolve():
            return [str(clone / "scripts" / "setup"), extra]
        return [*pip, "--editable", f"{clone}[{extra}]"]
    if vcs := origin.get("vcs_info"):
        # The pip that comes with Python 3.11 refuses a requirement whose URL has no host.
        url = f"{vcs['vcs']}+{url.replace('file:///', 'file://localhost/', 1)}@{vcs['commit_id']}"
    return [*pip, f"evenhand[{extra}] @ {url}"]
