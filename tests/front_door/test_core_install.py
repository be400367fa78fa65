"""A core install resolves its own versions, with nothing that the extras or the lock pin."""

import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="git lists the files that the wheel must hold")
def test_the_wheel_alone_serves_and_audits_outside_the_checkout():
    done = subprocess.run([ROOT / "scripts/check-install", "wheel"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [line.partition(":")[0] for line in done.stdout.splitlines()] == ["serve", "audit", "extra"]
