import sys
from importlib.metadata import version

import pytest

from evenhand.cli import main
from evenhand.commands.arguments import refuse_misplaced_password
from tests.postgres import SECRET


@pytest.fixture(params=["postgresql://u:{0}@127.0.0.1:{1}/d", "postgres://127.0.0.1:{1}/d?password={0}"])
def url(request, postgres):
    return request.param.format(SECRET, postgres.port)


@pytest.mark.parametrize(
    "line",
    [
        "bank versions {}",
        "bank import --starter {}",
        "bank activate {}",
        "bank copy {0} {0}",
        "bank copy new.db --config {}",
        "bank list --config={}",
        "experiment report {}",
        "serve {}",
    ],
)
def test_a_url_in_the_wrong_place_is_not_quoted(line, url, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["evenhand", *line.format(url).split()])
    with pytest.raises(SystemExit, match="2"):
        main()
    said = "".join(capsys.readouterr())
    assert "Put it after --bank" in said
    assert SECRET not in said


@pytest.mark.parametrize(
    "line",
    [
        "serve --bank {}",
        "serve --bank={}",
        "experiment list --events {}",
        "bank copy {0} --bank {0}",
        "bank copy --bank={0} {0}",
        "bank copy --bank bank.db {}",
    ],
)
def test_a_url_in_its_place_passes(line, url):
    assert refuse_misplaced_password(line.format(url).split()) is None


def test_version_names_the_installed_release(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["evenhand", "--version"])
    with pytest.raises(SystemExit) as ended:
        main()
    assert (ended.value.code, capsys.readouterr().out) == (0, f"evenhand {version('evenhand')}\n")
