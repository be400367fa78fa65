"""Where Evenhand keeps what it can make again."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path


def cache_dir() -> Path:
    """Return `EVENHAND_CACHE_DIR`, or else the platform's cache folder. It may not exist yet."""
    return Path(os.environ.get("EVENHAND_CACHE_DIR") or user_cache_path("evenhand")).expanduser()


def read_cached(kind: str, key: bytes) -> bytes | None:
    """Return what `write_cached` kept under this key, or None if that is missing, unreadable or damaged."""
    with suppress(OSError), _path(kind, key).open("rb") as file:
        checksum, content = file.read(hashlib.sha256().digest_size), file.read()
        if hashlib.sha256(content).digest() == checksum:
            return content
    return None


def write_cached(kind: str, key: bytes, content: bytes) -> None:
    """Keep `content` for this user alone, atomically. Does nothing if the folder cannot be written."""
    path = _path(kind, key)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.touch(0o600)
            draft.write_bytes(hashlib.sha256(content).digest() + content)
            draft.replace(path)


def _path(kind: str, key: bytes) -> Path:
    return cache_dir() / kind / hashlib.sha256(key).hexdigest()[:32]
