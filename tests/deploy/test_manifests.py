"""The image and deploy/ use only commands, flags, variables, ports, paths and metrics that Evenhand has."""

import json
import os
import re
import shlex
from dataclasses import dataclass

import pytest
import typer.main
import yaml

from evenhand.cli import app
from evenhand.settings import load_settings
from evenhand_guard.guard import Guard
from evenhand_proxy.server.access import Access
from evenhand_proxy.server.app import create_app
from evenhand_proxy.server.metrics import Metrics
from tests.deploy.dockerfile import ROOT, read_stages, steps_of

DEPLOY = ROOT / "deploy"
COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_text())
KUSTOMIZATION = yaml.safe_load((DEPLOY / "kustomization.yaml").read_text())
OBJECTS = {
    one["kind"]: one["spec"]
    for file in KUSTOMIZATION["resources"]
    for one in yaml.safe_load_all((DEPLOY / file).read_text())
}
PROXY_POD = OBJECTS["Deployment"]["template"]["spec"]
PODS = [PROXY_POD, OBJECTS["CronJob"]["jobTemplate"]["spec"]["template"]["spec"]]
SECRET = {"database-url": "postgresql://db/evenhand", "token": "t", "upstream-key": "u", "target-key": "k"}
DOT_ENV = {
    name: "http://127.0.0.1:8080/v1" if name in ("EVENHAND_UPSTREAM", "TARGET") else "x"
    for name in re.findall(r"(?m)^(\w+)=", (DEPLOY / "env.example").read_text())
}


@dataclass(frozen=True)
class Container:
    stage: str
    arguments: list[str]
    variables: dict[str, str]
    settings_files: list[str]


def from_compose(service):
    def fill(text):
        return re.sub(r"\$\{(\w+).*\}", lambda found: DOT_ENV[found[1]], text)

    return Container(
        service["build"]["target"],
        [fill(word) for word in service["command"]],
        {name: fill(value) for name, value in service["environment"].items()},
        [config["target"] for config in service["configs"]],
    )


def from_kubernetes(pod, container):
    maps = {one["name"]: one for one in KUSTOMIZATION["configMapGenerator"]}
    variables = {}
    for source in container.get("envFrom", []):
        variables |= dict(pair.split("=", 1) for pair in maps[source["configMapRef"]["name"]]["literals"])
    for one in container["env"]:
        secret = one.get("valueFrom", {}).get("secretKeyRef")
        variables[one["name"]] = SECRET[secret["key"]] if secret else one.get("value", "1")
    volumes = {volume["name"]: volume.get("configMap") for volume in pod["volumes"]}
    return Container(
        {"evenhand": "proxy", "evenhand-trainer": "trainer"}[container["image"]],
        [re.sub(r"\$\((\w+)\)", lambda found: variables[found[1]], word) for word in container["args"]],
        variables,
        [
            f"{mount['mountPath']}/{file}"
            for mount in container["volumeMounts"]
            if (source := volumes[mount["name"]])
            for file in maps[source["name"]]["files"]
        ],
    )


CONTAINERS = {
    "image": Container("proxy", json.loads(dict(steps_of(""))["CMD"]), {}, []),
    **{f"compose {name}": from_compose(one) for name, one in COMPOSE["services"].items() if "build" in one},
    **{
        f"kubernetes {one['name']}": from_kubernetes(pod, one)
        for pod in PODS
        for one in pod.get("initContainers", []) + pod["containers"]
    },
}


def time_to_stop(settings):
    return settings.drain_notice + settings.drain_timeout + 15


@pytest.fixture
def settings_in(monkeypatch, tmp_path):
    """The settings that Evenhand reads in a container."""

    def load(container):
        lines = [rest for instruction, rest in steps_of(container.stage) if instruction == "ENV"]
        variables = dict(pair.split("=", 1) for pair in shlex.split(" ".join(lines))) | container.variables
        if config := variables.get("EVENHAND_CONFIG"):
            assert config in container.settings_files
            variables["EVENHAND_CONFIG"] = str(DEPLOY / "evenhand.toml")
        monkeypatch.chdir(tmp_path)
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", variables)
            return load_settings()

    return load


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_container_has_a_real_command_and_settings(name, settings_in):
    container = CONTAINERS[name]
    command, words = typer.main.get_command(app), list(container.arguments)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    command.make_context(name, words)
    settings = settings_in(container)
    Access(settings)
    assert container.stage in read_stages()
    assert (container.stage == "trainer") == (command.name == "refresh")
    assert name == "image" or settings.bank.startswith("postgresql://")


def test_compose_publishes_the_port_and_waits_for_the_drain(settings_in):
    settings, service = settings_in(CONTAINERS["compose proxy"]), COMPOSE["services"]["proxy"]
    assert settings.host == "0.0.0.0"
    assert service["ports"][0].rpartition(":")[2] == dict(steps_of(""))["EXPOSE"] == str(settings.port)
    assert int(service["stop_grace_period"].removesuffix("s")) >= time_to_stop(settings)


def test_kubernetes_reaches_the_port_and_waits_for_the_drain(settings_in):
    settings, (container,) = settings_in(CONTAINERS["kubernetes proxy"]), PROXY_POD["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    scrape = OBJECTS["Deployment"]["template"]["metadata"]["annotations"]
    probes = [container[f"{kind}Probe"]["httpGet"] for kind in ("startup", "readiness", "liveness")]
    named = [OBJECTS["Service"]["ports"][0]["targetPort"], *(probe["port"] for probe in probes)]
    assert {int(scrape["prometheus.io/port"]), *(ports[name] for name in named)} == {settings.port}
    served = create_app(settings.model_copy(update={"bank": None}), guard=Guard())
    paths = {route.path for route in served.routes}
    assert {scrape["prometheus.io/path"], *(probe["path"] for probe in probes)} <= paths
    assert PROXY_POD["terminationGracePeriodSeconds"] >= time_to_stop(settings)


def test_pods_get_no_service_links_and_run_as_the_images_user():
    for pod, stage in zip(PODS, ("proxy", "trainer"), strict=True):
        assert pod["enableServiceLinks"] is False
        assert "{runAsUser}:{runAsGroup}".format(**pod["securityContext"]) == dict(steps_of(stage))["USER"]


def test_alerts_name_real_metrics():
    families = re.findall(r"# TYPE (\w+)", Metrics().render().decode())
    used = re.findall(r"evenhand_\w+", (DEPLOY / "alerts.yaml").read_text())
    assert used
    assert {name.removesuffix("_bucket") for name in used} <= set(families)
