"""The headers in which a server takes an API key, for the proxy and for targets alike."""

import re

# Anyone's server can have a name under cloudapp.azure.com.
_AZURE = r".+(?<!\.cloudapp)\.azure\.(?:com|us|cn)|.+\.azure-api\.net"
_PROVIDERS_OWN = re.compile(rf"{_AZURE}|api\.anthropic\.com|.*bedrock.+\.amazonaws\.com|.+\.api\.aws")


def is_azure(host: str) -> bool:
    return re.fullmatch(_AZURE, host) is not None


def key_headers(host: str, name: str, key: str) -> dict[str, str]:
    """Return the headers that give `key` to `host`, for an API whose own header for it is `name`.

    Servers that copy an API, such as vLLM and Groq, may read only a bearer token, so they get that as well.
    The providers' own hosts do not, since they would take it for a second credential.
    """
    bearer = {"authorization": f"Bearer {key}"}
    if name == "authorization":
        return bearer
    return {name: key} if _PROVIDERS_OWN.fullmatch(host) else {name: key, **bearer}
