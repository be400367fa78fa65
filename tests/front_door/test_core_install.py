"""A core install resolves its own versions, with nothing that the extras pin."""

import subprocess
import sys
from pathlib import Path

import pytest

UV = Path(sys.executable).with_name("uv")
CHECK = """
import importlib.util
import evenhand.cli, evenhand.serving
from evenhand import Bank, Guard, audit
assert importlib.util.find_spec("torch") is None
body = {"messages": [{"role": "user", "content": "Suggest three jobs for my sister"}]}
print(Guard().apply(body).decision.outcome)
"""


@pytest.mark.skipif(not UV.exists(), reason="scripts/setup installs uv")
def test_the_core_alone_guards_a_request_outside_the_checkout(tmp_path):
    python = tmp_path / "bin" / "python"
    subprocess.run([UV, "venv", "--quiet", "--python", sys.executable, tmp_path], check=True)
    subprocess.run(
        [UV, "pip", "install", "--quiet", "--python", python, Path(__file__).parents[2]], check=True
    )
    done = subprocess.run([python, "-c", CHECK], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "injected\n", done.stderr
