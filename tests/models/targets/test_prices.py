from types import SimpleNamespace

import pytest

from evenhand_models.targets import prices


@pytest.mark.parametrize(
    ("model", "listed_under", "cost", "expected"),
    [
        ("bedrock/m", "bedrock_converse", 1e-6, prices.Price(1, 1)),
        ("vertex_ai/m", "vertex_ai-language-models", 1e-6, prices.Price(1, 1)),
        ("groq/m", "openai", 1e-6, None),
        ("gemini/m", "gemini", 0, None),
        ("ollama/m", "ollama", 0, prices.FREE),
    ],
)
def test_a_price_is_found_under_its_provider_and_0_is_unknown_if_hosted(
    monkeypatch, model, listed_under, cost, expected
):
    entry = {"litellm_provider": listed_under, "input_cost_per_token": cost, "output_cost_per_token": cost}
    monkeypatch.setattr(prices, "find_spec", lambda _: True)
    monkeypatch.setattr(prices, "load_litellm", lambda: SimpleNamespace(model_cost={"m": entry}))
    assert prices.listed_price(model) == expected
