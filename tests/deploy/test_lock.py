"""requirements/ satisfies pyproject.toml, and holds the versions that these tests run on."""

import re
import tomllib
from importlib.metadata import distributions, requires

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.deploy.dockerfile import ROOT, steps_of

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
EXTRAS = PROJECT["project"]["optional-dependencies"]
PIN = re.compile(r"([a-z0-9-]+==[\w.]+(?: ; [^\\\n/]+)?)(?: \\\n    --hash=sha256:[0-9a-f]{64})+\n")
TORCH = next(rest.removeprefix("TORCH=") for _, rest in steps_of("trainer") if rest.startswith("TORCH="))


def applies(requirement, extra=""):
    return not requirement.marker or requirement.marker.evaluate({"extra": extra})


def locked(*names):
    text = "".join((ROOT / "requirements" / f"{name}.txt").read_text() for name in names)
    pins = filter(applies, map(Requirement, PIN.findall(text)))
    return {pin.name: str(pin.specifier).removeprefix("==") for pin in pins}


@pytest.mark.parametrize("name", ["build", "proxy", "trainer"])
def test_a_lock_holds_hashed_versions_and_no_host_or_path(name):
    rest = PIN.sub("", (ROOT / "requirements" / f"{name}.txt").read_text())
    assert re.fullmatch(r"# [\w ,.]+ Made by scripts/lock.\n", rest)


@pytest.mark.parametrize(
    ("needs", "versions"),
    [
        (PROJECT["build-system"]["requires"], locked("build")),
        (PROJECT["project"]["dependencies"] + EXTRAS["postgres"], locked("proxy")),
        (
            EXTRAS["local"] + EXTRAS["encoders"] + EXTRAS["litellm"],
            locked("proxy", "trainer") | {"torch": TORCH},
        ),
    ],
    ids=["build", "proxy", "trainer"],
)
def test_the_lock_satisfies_pyproject(needs, versions):
    for need in filter(applies, map(Requirement, needs)):
        wanted = [need]
        for extra in need.extras:
            wanted += [more for more in map(Requirement, requires(need.name)) if applies(more, extra)]
        for one in wanted:
            version = versions.get(canonicalize_name(one.name))
            assert version, f"{one} is not locked. Run scripts/lock."
            assert version in one.specifier, f"{one} is locked at {version}. Run scripts/lock."


@pytest.mark.parametrize(
    "versions", [locked("proxy"), locked("proxy", "trainer") | {"torch": TORCH}], ids=["proxy", "trainer"]
)
def test_a_lock_holds_all_that_its_packages_need(versions):
    """The image installs from the lock alone."""
    # torch's GPU build needs more, and the image has its CPU build.
    needs = [
        need
        for name in versions
        for need in map(Requirement, requires(name) or [])
        if applies(need) and not (name == "torch" and need.marker)
    ]
    assert {canonicalize_name(need.name) for need in needs} - versions.keys() == set()


def test_the_tests_run_on_the_locked_versions():
    installed = {canonicalize_name(one.name): one.version.partition("+")[0] for one in distributions()}
    versions = locked("proxy", "trainer") | {"torch": TORCH.partition("+")[0]}
    both = versions.keys() & installed.keys()
    assert "faiss-cpu" in both
    assert {name: installed[name] for name in both} == {name: versions[name] for name in both}
