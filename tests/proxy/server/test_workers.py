import subprocess
import sys

import pytest

WORKER = """
import signal, sys
from evenhand_proxy.server import workers

def serve(_):
    if sys.argv[1] == "started":
        workers.has_started.set()
    try:
        signal.raise_signal(signal.SIGTERM)
    except BaseException:
        print("interrupted")
    else:
        print("returned")

workers._work(serve, None)
"""


@pytest.mark.parametrize(("state", "said"), [("starting", ""), ("started", "returned\n")])
def test_a_stop_signal_never_raises_inside_a_worker(state, said):
    ran = subprocess.run([sys.executable, "-c", WORKER, state], capture_output=True, text=True, timeout=60)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, said, "")
