"""The path of one request: reading it, routing it, guarding it and passing the reply back."""
