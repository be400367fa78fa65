import os
import re
from pathlib import Path

import pytest

from evenhand.settings import Settings, load_settings
from evenhand_fairness.errors import EvenhandError
from evenhand_guard.policy import Policy

URL = "http://127.0.0.1:9/v1"


@pytest.fixture(autouse=True)
def clean_slate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in os.environ.keys() - {"EVENHAND_CACHE_DIR"}:
        if name.startswith("EVENHAND_"):
            monkeypatch.delenv(name)


def write(text, name="evenhand.toml"):
    Path(name).write_bytes(text.encode())
    return Path(name)


def test_flags_beat_variables_which_beat_the_file(monkeypatch):
    write('port = 1\nworkers = 1\nbank = "file.db"\nshadow = true\n[policy]\nk = 1\nlayout = "inline"')
    for name, value in {"PORT": "2", "WORKERS": "2", "POLICY__K": "5", "BANK": "", "TARGET_KEY": "k"}.items():
        monkeypatch.setenv(f"EVENHAND_{name}", value)

    settings = load_settings(None, port=3, workers=None, shadow=False)

    assert (settings.port, settings.workers, settings.bank, settings.host) == (3, 2, "file.db", "127.0.0.1")
    assert (settings.policy.k, settings.policy.layout, settings.shadow) == (5, "inline", False)


def test_a_dotenv_file_is_ignored():
    write("EVENHAND_PORT=1", ".env")
    assert load_settings() == Settings()


def test_the_file_comes_from_the_flag_or_the_variable_and_may_be_saved_by_windows(monkeypatch):
    write("port = 1")
    monkeypatch.setenv("EVENHAND_CONFIG", str(write("\ufeffport = 2\r\n", "two.toml")))
    assert (load_settings().port, load_settings(write("port = 3", "three.toml")).port) == (2, 3)


def test_arms_and_routes_start_from_the_policy(monkeypatch):
    write(
        '[policy]\nk = 7\n[arms.top]\nstrategy = "top"\n'
        f'[routes.Big]\nmodels = ["b*"]\nupstream = "{URL}/"\npolicy.layout = "system"'
    )
    monkeypatch.setenv("EVENHAND_ROUTES__BIG__UPSTREAM_KEY", "12345")

    settings = load_settings()

    route = settings.routes["Big"]
    assert settings.arms["top"].over(settings.policy) == Policy(k=7, strategy="top")
    assert (route.upstream, route.policy.k, route.policy.layout) == (URL, 7, "system")
    assert route.upstream_key.get_secret_value() == "12345"
    assert "12345" not in repr(settings)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("upsteam = 1", "Unknown key 'upsteam' in evenhand.toml. Did you mean upstream?"),
        ("PORT = 1", "Did you mean port?"),
        ("[polcy]\nk = 1", "Did you mean policy?"),
        ("[policy]\nstratgy = 1", "Did you mean policy.strategy?"),
        ("[policy]\nport = 1", "Did you mean port?"),
        ("k = 1", "Did you mean policy.k?"),
        ("[arms.a]\nlayot = 1", "Did you mean arms.a.layout?"),
        ("[routes.a]\nmodel = 1", "Did you mean routes.a.models?"),
        (
            "[policy]\nk = 0\n[arms.a]",
            "policy.k in evenhand.toml: Input should be greater than or equal to 1",
        ),
        ("policy = 3\n[arms.a]", "Wrong setting policy in evenhand.toml"),
        ('on_error = "shut"', "'open' or 'closed'"),
        ('upstream = "127.0.0.1:8080"', "give a base URL such as"),
        ('upstream = "http://h:port/v1"', "Wrong setting upstream"),
        (f'upstream = "{URL}/chat/completions"', "leave out /chat/completions"),
        ('[routes.a]\nmodels = ["*"]', "routes.a.upstream in evenhand.toml: Field required"),
        (f'[routes.default]\nmodels = ["*"]\nupstream = "{URL}"', "choose another"),
        ('[arms."a,b"]', "arms.a,b in evenhand.toml"),
        ("port = ", "evenhand.toml is not valid TOML"),
    ],
)
def test_a_fault_in_the_file_names_its_place_and_the_fix(text, message):
    write(text)
    with pytest.raises(EvenhandError, match=re.escape(message)):
        load_settings()


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("UPSTREM", "secret", "Did you mean EVENHAND_UPSTREAM?"),
        ("POLICY_K", "secret", "Did you mean EVENHAND_POLICY__K?"),
        ("CACHEDIR", "secret", "Did you mean EVENHAND_CACHE_DIR?"),
        ("PORT", "secret", "Wrong setting EVENHAND_PORT:"),
        ("UPSTREAM", "http://me:secret@127.0.0.1/v1", "put a key in upstream_key"),
        ("TOKEN", "sec\nsecret", "one line"),
        ("POLICY", "secret", "as JSON"),
    ],
)
def test_a_fault_in_a_variable_is_named_without_its_value(monkeypatch, name, value, message):
    monkeypatch.setenv(f"EVENHAND_{name}", value)
    with pytest.raises(EvenhandError, match=re.escape(message)) as raised:
        load_settings()
    assert "secret" not in str(raised.value)


def test_a_misspelt_route_in_a_variable_is_not_blamed_on_the_file(monkeypatch):
    write(f'[routes.claude]\nmodels = ["claude-*"]\nupstream = "{URL}"')
    monkeypatch.setenv("EVENHAND_ROUTES__CLAUD__UPSTREAM_KEY", "secret")
    with pytest.raises(EvenhandError, match=r"__CLAUD__\* .* mean EVENHAND_ROUTES__CLAUDE__\*") as raised:
        load_settings()
    assert "secret" not in str(raised.value)


def test_a_key_added_below_a_table_is_told_where_to_go():
    with pytest.raises(EvenhandError, match=r"Did you mean bank\? .* above the file's first \[table\]"):
        load_settings(write('[policy]\nk = 2\nbank = "bank.db"'))
    with pytest.raises(EvenhandError, match=r"Did you mean policy\.strategy\?$"):
        load_settings(write("[policy]\nstratgy = 1"))


def test_a_wrong_flag_or_a_missing_file_is_named():
    with pytest.raises(EvenhandError, match="Wrong setting --workers"):
        load_settings(None, workers=0)
    with pytest.raises(EvenhandError, match=r"Cannot read nowhere\.toml"):
        load_settings(Path("nowhere.toml"))


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[2] / "docs/reference/proxy.md").read_text(encoding="utf-8")
    assert [name for name in Settings.model_fields if not re.search(rf"\| `\[?{name}\b", manual)] == []


def test_a_files_paths_start_from_its_own_folder_and_a_flags_do_not(tmp_path):
    (folder := tmp_path / "service" / "tiny").mkdir(parents=True)
    config = folder.with_name("evenhand.toml")
    config.write_text(
        'bank = "bank.db"\nupstream = "local:tiny"\nexperiment = { name = "x", arms.a = {} }\n'
        'routes.hub = { models = ["a"], upstream = "local:org/model" }'
    )
    settings = load_settings(config)
    assert (settings.bank, settings.upstream) == (str(config.with_name("bank.db")), f"local:{folder}")
    assert settings.events_file == config.with_name("evenhand-events.db")
    assert settings.routes["hub"].upstream == "local:org/model"
    assert load_settings(config, bank="own.db").bank == "own.db"
    assert str(load_settings(config, bank="postgresql://db/x").events_file) == "postgresql://db/x"


@pytest.mark.parametrize(
    ("text", "store"),
    [('bank = "a.db"', "a.db"), ('experiment = { name = "x", arms.a = {} }', "evenhand-events.db")],
)
def test_a_store_in_the_working_directory_is_not_left_behind_in_silence(tmp_path, caplog, text, store):
    (folder := tmp_path / "service").mkdir()
    (config := folder / "evenhand.toml").write_text(text)
    (tmp_path / store).touch()
    with pytest.raises(EvenhandError, match="Move the file there"):
        load_settings(config)
    (folder / store).touch()
    load_settings(config)
    assert f"not {tmp_path / store}" in caplog.text
