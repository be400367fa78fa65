import pytest

from evenhand_casebank.key_headers import key_headers


@pytest.mark.parametrize(
    ("host", "name", "names"),
    [
        ("api.anthropic.com", "x-api-key", ["x-api-key"]),
        ("bedrock-mantle.us-east-1.api.aws", "x-api-key", ["x-api-key"]),
        ("aws-external-anthropic.us-east-1.api.aws", "x-api-key", ["x-api-key"]),
        ("mine.openai.azure.com", "api-key", ["api-key"]),
        ("vllm.internal", "x-api-key", ["x-api-key", "authorization"]),
        ("mine.westus.cloudapp.azure.com", "api-key", ["api-key", "authorization"]),
        ("ec2-1.compute.amazonaws.com", "x-api-key", ["x-api-key", "authorization"]),
        ("api.openai.com", "authorization", ["authorization"]),
    ],
)
def test_a_server_that_copies_an_api_also_gets_a_bearer_token(host, name, names):
    assert key_headers(host, name, "k") == {
        one: "Bearer k" if one == "authorization" else "k" for one in names
    }
