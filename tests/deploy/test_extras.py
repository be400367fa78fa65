"""The command that a missing extra names. scripts/check-install runs it."""

import importlib.metadata
import json
import re
import shlex
import sys
import tomllib

import pytest

from evenhand_fairness.errors import EvenhandError, require_extra
from tests.deploy.dockerfile import ROOT

EDITABLE = {"dir_info": {"editable": True}}
PIP = ["python", "-m", "pip", "install"]


@pytest.mark.parametrize(
    ("installer", "origin", "command"),
    [
        ("uv", {"url": "file:///my%20clone", **EDITABLE}, ["/my clone/scripts/setup", "local"]),
        ("pip", {"url": "file:///other", **EDITABLE}, [*PIP, "--editable", "/other[local]"]),
        (
            "pip",
            {"url": "file:///my%20clone", "dir_info": {}},
            [*PIP, "evenhand[local] @ file:///my%20clone"],
        ),
        (
            "uv",
            {"url": "file:///e.whl", "archive_info": {}},
            ["uv", "pip", "install", "--python", "python", "evenhand[local] @ file:///e.whl"],
        ),
        (
            "pip",
            {"url": "https://example.com/e.git", "vcs_info": {"vcs": "git", "commit_id": "ab12"}},
            [*PIP, "evenhand[local] @ git+https://example.com/e.git@ab12"],
        ),
        (
            "pip",
            {"url": "file:///clone", "vcs_info": {"vcs": "git", "commit_id": "ab12"}},
            [*PIP, "evenhand[local] @ git+file://localhost/clone@ab12"],
        ),
        ("pip", {}, [*PIP, "evenhand[local]==1.2"]),
    ],
)
def test_the_command_follows_from_how_evenhand_was_installed(
    installer, origin, command, tmp_path, monkeypatch
):
    (tmp_path / "METADATA").write_text("Name: evenhand\nVersion: 1.2\n")
    (tmp_path / "INSTALLER").write_text(f"{installer}\n")
    if origin:
        (tmp_path / "direct_url.json").write_text(json.dumps(origin))
    with monkeypatch.context() as patch:
        patch.setattr(
            importlib.metadata, "distribution", lambda _: importlib.metadata.Distribution.at(tmp_path)
        )
        patch.setattr(sys, "prefix", "/my clone/.venv")
        patch.setattr(sys, "executable", "python")
        with pytest.raises(EvenhandError, match="Training needs the 'local' extra") as caught:
            require_extra("local", "absent_module", "Training")
    assert shlex.split(str(caught.value).partition("run: ")[2]) == command


def test_each_extra_that_the_code_asks_for_brings_its_module():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    source = "".join(file.read_text() for package in packages for file in (ROOT / package).rglob("*.py"))
    asked = re.findall(r'require_extra\(\s*"(\w+)",\s*"(\w+)"', source)
    assert asked
    for extra, module in asked:
        brought = [
            re.match(r"[\w-]+", need)[0] for need in project["project"]["optional-dependencies"][extra]
        ]
        assert module.replace("_", "-") in brought
