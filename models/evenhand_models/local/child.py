"""Starting a local model in a process of its own: torch and FAISS crash when they share one on macOS."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from evenhand_fairness.errors import EvenhandError, require_extra


@contextmanager
def serve_locally(model_id: str) -> Iterator[str]:
    """Yield the base URL of the loaded model, on loopback. The child ends when this process does."""
    require_extra("local", "onnxruntime_genai", "A 'local:' model")
    command = [sys.executable, "-P", "-m", "evenhand_models.local.server", model_id]
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as child:
        try:
            assert child.stdout is not None
            started = json.loads(child.stdout.readline() or "{}")
            if "port" not in started:
                raise EvenhandError(
                    started.get("error")
                    or f"The process for '{model_id}' ended with status {child.wait()} while loading. "
                    "If it ran out of memory, choose a smaller model."
                )
            yield f"http://127.0.0.1:{started['port']}/v1"
        finally:
            child.kill()
