"""Runs the Dockerfile's steps with bubblewrap, and tries the result. See scripts/check-image."""

import argparse
import json
import os
import shlex
import shutil
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path
from string import Template

from tests.deploy.dockerfile import ROOT, read_stages

# The builder's own way to its package index and to the model hub. None of it stays in the result.
NETWORK_FILES = ("/etc/resolv.conf", "/etc/hosts", "/etc/ssl/certs")
NETWORK_VARIABLES = ("PIP_", "HF_HUB_", "HF_ENDPOINT", "SSL_CERT_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
CONFINED = """
import os, socket
assert os.getuid() != 0, "it runs as root"
assert os.statvfs("/").f_flag & os.ST_RDONLY, "it can write to its root"
assert [name for _, name in socket.if_nameindex()] == ["lo"], "it has a network"
"""
NO_TORCH = "import importlib.util; assert importlib.util.find_spec('torch') is None"
CAN_TRAIN = """
import safetensors, sentence_transformers, torch, transformers
import evenhand_trainer.generator.learner
from evenhand_casebank.litellm_loader import load_litellm
from evenhand_trainer.generator.recipe import Recipe
load_litellm()
transformers.AutoTokenizer.from_pretrained(Recipe.generator)
weights = transformers.utils.cached_file(Recipe.generator, "model.safetensors")
print("torch", torch.__version__, "reads", len(safetensors.safe_open(weights, "pt").keys()), "tensors")
"""


@dataclass(frozen=True)
class Image:
    root: Path
    variables: dict[str, str]
    settings: dict[str, str] = field(default_factory=lambda: {"USER": "0:0", "WORKDIR": "/"})
    """The last of each instruction that only describes the image."""

    def path(self, inside):
        return self.root / Path(self.settings["WORKDIR"], inside).relative_to("/")

    def run(self, command, mounts, variables):
        user, group = self.settings["USER"].split(":")
        # No user namespace, in which root's files would seem to be this user's.
        sandbox = ["bwrap", *mounts, "--proc", "/proc", "--dev", "/dev"]
        for scratch in ("/tmp", "/dev/shm"):
            sandbox += ["--perms", "1777", "--tmpfs", scratch]
        sandbox += ["--unshare-pid", "--die-with-parent", "--chdir", self.settings["WORKDIR"]]
        become = ["setpriv", "--reuid", user, "--regid", group, "--clear-groups", "--no-new-privs"]
        subprocess.run([*sandbox, *become, *command], env=variables | self.variables, check=True)

    def build_step(self, script, arguments):
        mounts = ["--bind", self.root, "/"]
        for path in (*NETWORK_FILES, *os.environ.get("PIP_FIND_LINKS", "").split()):
            mounts += ["--ro-bind-try", path, path]
        network = {
            name: value for name, value in os.environ.items() if name.upper().startswith(NETWORK_VARIABLES)
        }
        self.run(["/bin/sh", "-c", script], mounts, network | arguments | {"HOME": "/root"})

    def confined(self, command, **variables):
        """As deployed: the image's user, a read-only root and no network."""
        self.run(command, ["--ro-bind", self.root, "/", "--unshare-net"], variables)


def copy_context(folder):
    """What .dockerignore lets through. It is a list of exceptions to `*`, then patterns for any depth."""
    first, *rules = [
        line for line in (ROOT / ".dockerignore").read_text().splitlines() if line[:1] not in "#"
    ]
    assert first == "*", "only a list of exceptions is understood"
    assert all(rule.startswith(("!", "**/")) for rule in rules), rules
    left_out = shutil.ignore_patterns(*(rule[3:] for rule in rules if rule.startswith("**/")))
    folder.mkdir()
    for name in (rule[1:] for rule in rules if rule.startswith("!")):
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=left_out)
        else:
            shutil.copy(ROOT / name, folder)


class Builder:
    def __init__(self, base, folder, arguments):
        self._folder, self._arguments = folder, arguments
        self._stages = read_stages()
        first = next(iter(self._stages.values())).parent
        self._built = {first: Image(base, {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"})}
        copy_context(folder / "context")

    def build(self, name):
        if name not in self._built:
            stage = self._stages[name]
            parent = self.build(stage.parent)
            image = replace(
                parent,
                root=self._folder / name,
                variables=dict(parent.variables),
                settings=dict(parent.settings),
            )
            subprocess.run(["cp", "-a", parent.root, image.root], check=True)
            arguments = {}
            for instruction, rest in stage.steps:
                print(f"[{name}] {instruction} {rest[:100]}", flush=True)
                self._step(image, instruction, rest, arguments)
            self._built[name] = image
        return self._built[name]

    def _step(self, image, instruction, rest, arguments):
        match instruction:
            case "RUN":
                image.build_step(rest, arguments)
            case "ARG":
                name, _, default = rest.partition("=")
                arguments[name] = self._arguments.get(name, default)
            case "ENV":
                pairs = shlex.split(Template(rest).substitute(arguments | image.variables))
                image.variables.update(pair.split("=", 1) for pair in pairs)
            case "COPY":
                self._copy(image, *rest.split())
            case "WORKDIR" | "USER" | "EXPOSE" | "HEALTHCHECK" | "ENTRYPOINT" | "CMD":
                image.settings[instruction] = rest
                image.path(".").mkdir(parents=True, exist_ok=True)
            case _:
                raise SystemExit(f"{instruction} is not understood. Add it to {__file__}.")

    def _copy(self, image, *words):
        *option, source, target = words
        origin = self.build(option[0].removeprefix("--from=")).root if option else self._folder / "context"
        source = origin / source.lstrip("/")
        if source.is_dir():
            shutil.copytree(source, image.path(target), dirs_exist_ok=True)
        else:
            (image.path(target) if target.endswith("/") else image.path(target).parent).mkdir(
                parents=True, exist_ok=True
            )
            shutil.copy(source, image.path(target))


def check_proxy(image):
    image.confined(["python", "-c", NO_TORCH])
    assert any(image.path(image.variables["EVENHAND_CACHE_DIR"]).glob("vectors/*")), "no vectors are baked in"
    serve = [*json.loads(image.settings["ENTRYPOINT"]), *json.loads(image.settings["CMD"])]
    health = image.settings["HEALTHCHECK"].partition(" CMD ")[2]
    smoke = (ROOT / "tests/deploy/smoke.py").read_text()
    for workers in ("1", "2"):
        image.confined(
            ["python", "-c", smoke, "--health", health, *serve], EVENHAND_TOKEN="t", EVENHAND_WORKERS=workers
        )


def check_trainer(image):
    image.confined(["python", "-c", CAN_TRAIN])


def main():
    checks = {"proxy": check_proxy, "trainer": check_trainer}
    parser = argparse.ArgumentParser("scripts/check-image")
    parser.add_argument("--base", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--target", choices=checks, action="append", help="a stage; left out, proxy")
    parser.add_argument("--build-arg", metavar="NAME=VALUE", action="append", default=[])
    flags = parser.parse_args()
    builder = Builder(flags.base, flags.folder, dict(pair.split("=", 1) for pair in flags.build_arg))
    for target in flags.target or ["proxy"]:
        image = builder.build(target)
        image.confined(["python", "-c", CONFINED])
        checks[target](image)
        subprocess.run(["du", "-sm", image.path("/opt/evenhand")], check=True)
        print(f"The {target} stage works as user {image.settings['USER']}, read-only and offline.")


if __name__ == "__main__":
    main()
