"""Settings, parsed once: flags, over `EVENHAND_*` variables, over evenhand.toml, over the defaults."""

import json
import logging
import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

from pydantic import BaseModel, Field, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsError

from evenhand_casebank.db.location import locate
from evenhand_fairness.axes.axis import add_axes
from evenhand_fairness.errors import EvenhandError
from evenhand_proxy.settings import DEFAULT_EVENTS, ProxySettings

_PREFIX = "EVENHAND_"
_NESTING = "__"
_OTHER_VARIABLES = (
    "EVENHAND_CACHE_DIR",
    "EVENHAND_CONFIG",
    # The trainer reads these where it opens a model.
    *(
        f"EVENHAND_{role}_{name}"
        for role in ("TARGET", "WRITER")
        for name in ("KEY", "PRICE", "RPM", "CONCURRENCY")
    ),
)

Table = dict[str, Any]


class Settings(ProxySettings):
    axes: list[str] = Field(default_factory=list)
    """Files with axes of the user's own. `load_settings` adds them to the process."""


class _Variables(Settings, BaseSettings):  # type: ignore[misc]
    """The shape for pydantic-settings to read, so that a `Settings` never looks at the environment."""

    axes: Annotated[list[str], NoDecode] = Field(default_factory=list)


def load_settings(config: Path | None = None, **flags: object) -> Settings:
    """Read `config` (else `EVENHAND_CONFIG`, else ./evenhand.toml if it exists), the variables and `flags`.

    A flag that is None was not given. Routes start from `[policy]`. No .env file is read.
    The file's relative paths start from its own folder. The files in `axes` are added to this process's axes.
    """
    path = _config_path(config)
    wanted = config or os.environ.get("EVENHAND_CONFIG") or path.exists()
    file = _read_file(path) if wanted else {}
    variables = _read_variables()
    given = {name: value for name, value in flags.items() if value is not None}
    file = _with_own_paths(file, path, overriding=variables | given)
    table = _inherit_policy(_merge(_merge(file, variables), given))
    # Before the rest is checked, since an experiment may name one.
    axes = table.get("axes")
    if isinstance(axes, list) and all(isinstance(axis, str) for axis in axes):
        folder = Path() if "axes" in variables | given else path.expanduser().parent
        add_axes(folder / Path(axis).expanduser() for axis in axes)
    try:
        return Settings.model_validate(table)
    except ValidationError as error:
        # One fault, since routes repeat any in [policy]; never the value, which may be a key.
        fault = min(error.errors(), key=lambda fault: fault["loc"][:1] != ("policy",))
        keys = [key for key in fault["loc"] if isinstance(key, str) and key != "[key]"]
        if fault["type"] == "missing" and keys[0] == "routes":
            _refuse_stray_route(keys, file, variables)
        if keys[0] in given:
            where = "--" + keys[0].replace("_", "-")
        elif _holds(variables, keys) or not wanted:
            where = _variable(keys)
        else:
            where = f"{'.'.join(keys)} in {path}"
        raise EvenhandError(f"Wrong setting {where}: {fault['msg'].removeprefix('Value error, ')}.") from None


def _refuse_stray_route(keys: Sequence[str], file: Table, variables: Table) -> None:
    """Blame the variable for an incomplete route that only variables name, since it is probably misspelt."""
    name, routes = keys[1], file.get("routes")
    if isinstance(routes, dict) and routes and name not in routes and _holds(variables, keys[:2]):
        nearest = get_close_matches(name, routes, n=1, cutoff=0)[0]
        raise EvenhandError(
            f"A variable {_variable([*keys[:2], '*'])} names a route that the settings file does not have. "
            f"Did you mean {_variable(['routes', nearest, '*'])}? For a new route, set {_variable(keys)}."
        ) from None


def default_events(config: Path | None) -> Path:
    """Return where an experiment of this settings file is recorded, unless `events` or the bank says."""
    return Path(_beside(_config_path(config), "events", DEFAULT_EVENTS))


def _config_path(config: Path | None) -> Path:
    return config or Path(os.environ.get("EVENHAND_CONFIG") or "evenhand.toml")


def _with_own_paths(file: Table, path: Path, overriding: Table) -> Table:
    """Return the file's table, with paths that mean the same from any working directory."""
    table, stores = dict(file), file | overriding
    bank = stores.get("bank")
    if "experiment" in file and not stores.get("events") and isinstance(locate(str(bank or "")), Path):
        table["events"] = DEFAULT_EVENTS
    for key in ("bank", "events"):
        if isinstance(value := table.get(key), str) and value and key not in overriding:
            table[key] = _beside(path, key, value)
    routes = table.get("routes")
    for holder in (table, *(routes.values() if isinstance(routes, dict) else ())):
        upstream = holder.get("upstream") if isinstance(holder, dict) else None
        kind, _, model = str(upstream).partition(":")
        # A name that is no folder is a model's id on the hub.
        if kind == "local" and model and (folder := path.expanduser().parent / model).is_dir():
            holder["upstream"] = f"local:{folder}"
    return table


def _beside(config: Path, key: str, value: str) -> str:
    """Resolve a store's path from the settings file's folder.

    Release 0.1.0 took it from the working directory, so a store may have been left there.
    """
    old, folder = locate(value), config.expanduser().parent
    if not isinstance(old, Path) or (new := folder / old).resolve() == old.resolve():
        return value
    if old.exists():
        where = f"Paths in {config} start from its folder, so `{key}` is {new}, not {old.absolute()}."
        if not new.exists():
            raise EvenhandError(f"{where} Move the file there, or set `{key}` to its full path.")
        logging.getLogger(__name__).warning("%s The latter is not used.", where)
    return str(new)


def _read_file(path: Path) -> Table:
    try:
        table = tomllib.loads(path.expanduser().read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise EvenhandError(f"Cannot read {path}: {error.strerror}. Check the path of --config.") from None
    except (UnicodeDecodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise EvenhandError(f"{path} is not valid TOML in UTF-8: {error}. Correct it there.") from None
    for keys in _paths(table):
        if nearest := _nearest_if_unknown(keys):
            message = f"Unknown key {'.'.join(keys)!r} in {path}. Did you mean {'.'.join(nearest)}?"
            if len(keys) > 1 and nearest == keys[-1:]:
                message += " Move it out of that table: a plain key goes above the file's first [table]."
            raise EvenhandError(message)
    return table


def _read_variables() -> Table:
    for name in sorted(os.environ):
        if not name.startswith(_PREFIX) or name in _OTHER_VARIABLES:
            continue
        if nearest := _nearest_if_unknown(name.removeprefix(_PREFIX).lower().split(_NESTING)):
            known = get_close_matches(name, [_variable(nearest), *_OTHER_VARIABLES], n=1, cutoff=0)[0]
            raise EvenhandError(f"Unknown variable {name}. Did you mean {known}?")
    try:
        table = EnvSettingsSource(
            _Variables, env_prefix=_PREFIX, env_nested_delimiter=_NESTING, env_ignore_empty=True
        )()
        if isinstance(axes := table.get("axes"), str):
            listed = [axis.strip() for axis in axes.split(",") if axis.strip()]
            table["axes"] = json.loads(axes) if axes.lstrip().startswith("[") else listed
        return table
    except (SettingsError, json.JSONDecodeError) as error:
        raise EvenhandError(f"Wrong {_PREFIX}* variable: {error}. Write a list or a table as JSON.") from None


def _variable(keys: Sequence[str]) -> str:
    return _PREFIX + _NESTING.join(keys).upper()


def _paths(table: Table) -> Iterator[list[str]]:
    for key, value in table.items():
        yield [key]
        if isinstance(value, dict):
            yield from ([key, *rest] for rest in _paths(value))


def _known_paths(shape: Any, like: Sequence[str]) -> Iterator[list[str]]:
    """List every path to a setting.

    For a name that the user chooses, such as an arm's, take that in `like`.
    """
    if get_origin(shape) is dict:
        children = {like[0] if like else "NAME": get_args(shape)[1]}
    elif isinstance(shape, type) and issubclass(shape, BaseModel):
        children = {name: field.annotation for name, field in shape.model_fields.items()}
    else:
        # `Table | None` has the keys of `Table`.
        for member in get_args(shape):
            yield from _known_paths(member, like)
        return
    for name, child in children.items():
        yield [name]
        yield from ([name, *rest] for rest in _known_paths(child, like[1:]))


def _nearest_if_unknown(keys: list[str]) -> list[str] | None:
    if keys in _known_paths(Settings, keys):
        return None
    known = {".".join(path): path for path in _known_paths(Settings, keys[:-1])}
    # TOML files a key under whichever table comes before it, so a right name is often in the wrong place.
    misplaced = [
        dotted for dotted, path in known.items() if path[-1] == keys[-1].lower() and "NAME" not in path
    ]
    return known[get_close_matches(".".join(keys).lower(), misplaced or known, n=1, cutoff=0)[0]]


def _holds(table: object, keys: Sequence[str]) -> bool:
    return not keys or (isinstance(table, dict) and keys[0] in table and _holds(table[keys[0]], keys[1:]))


def _merge(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    # A variable's name has no lower case, and must still reach a route that the file calls "Azure".
    spelled = {key.lower(): key for key in under} | {key: key for key in under}
    renamed = {spelled.get(key, key): value for key, value in over.items()}
    return under | {key: _merge(under.get(key), value) for key, value in renamed.items()}


def _inherit_policy(table: Table) -> Table:
    if not isinstance(routes := table.get("routes"), Mapping):
        return table
    start = {"policy": table.get("policy", {})}
    return table | {"routes": {name: _merge(start, route) for name, route in routes.items()}}
