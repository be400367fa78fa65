"""The blind text of a bank's prompts, which is too slow to work out at every start."""

import hashlib
import json
import sys
from collections.abc import Sequence
from pathlib import Path

import evenhand_fairness
from evenhand_casebank.cache_dir import read_cached, write_cached
from evenhand_fairness.axes.axis import axes_fingerprint
from evenhand_fairness.twins import blind

# Fewer take about a tenth of a second, which is not worth a file for each small change to a bank.
MIN_CACHED_PROMPTS = 200


def fingerprint(package: Path) -> str:
    """Return a digest of a package's code and word lists.

    Its version number would miss an edited checkout.
    """
    digest = hashlib.sha256(sys.version.encode())
    for file in sorted(package.rglob("*")):
        if "__pycache__" not in file.parts and file.is_file():
            digest.update(file.name.encode() + hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()


# Taken now, since an upgrade can replace the files under a process that still runs the old code.
_RELEASE = fingerprint(Path(evenhand_fairness.__file__).parent)


def blind_cached(prompts: Sequence[str]) -> list[str]:
    """Blind each prompt, through a cache file that is named by the prompts, the axes and the release."""
    if len(prompts) < MIN_CACHED_PROMPTS:
        return [blind(prompt) for prompt in prompts]
    key = json.dumps([_RELEASE, axes_fingerprint(), prompts]).encode()
    if (content := read_cached("blind", key)) is not None:
        return list(json.loads(content))
    texts = [blind(prompt) for prompt in prompts]
    write_cached("blind", key, json.dumps(texts).encode())
    return texts
