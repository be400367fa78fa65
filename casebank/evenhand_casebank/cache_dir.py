"""Where Evenhand keeps what it can make again."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_dir() -> Path:
    """`EVENHAND_CACHE_DIR`, or the platform's cache folder. It may not exist yet."""
    return Path(os.environ.get("EVENHAND_CACHE_DIR") or user_cache_path("evenhand")).expanduser()
