import json
from dataclasses import asdict

from evenhand_proxy.experiments.design import ExperimentDesign, design_of
from evenhand_proxy.settings import ProxySettings


def design(**arm):
    settings = ProxySettings(upstream="http://127.0.0.1:1", experiment={"name": "x", "arms": {"a": arm}})
    return design_of(settings.experiment, settings)


def test_a_policy_without_hide_is_stored_as_the_first_release_stored_it():
    assert design(k=2, strategy="nearest").policies == {"a": {"default": {"k": 2, "bank_version": None}}}


def test_an_arm_that_follows_the_default_is_not_the_arm_that_the_first_release_stored():
    assert design().policies == {"a": {"default": {"strategy": "auto", "bank_version": None}}}


def test_a_design_with_hide_equals_its_stored_form_in_any_order():
    stored = json.dumps(asdict(design(hide=["gender", "age"])))
    assert ExperimentDesign(**json.loads(stored)) == design(hide=["age", "gender"])
