"""`litellm:<provider/model>`: an upstream that LiteLLM translates each dialect for."""
