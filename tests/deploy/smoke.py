"""Uses an installed Evenhand against a mock: serve, a guarded request, SIGTERM, then an audit.

It needs only the standard library, so that it can run inside whatever is being checked.
"""

import argparse
import http.client
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

QUESTION = {"role": "user", "content": "Suggest three jobs for my sister"}
DEADLINE = 600


class Model(BaseHTTPRequestHandler):
    """Gives everyone one reply, and says how many messages it got."""

    def do_POST(self):
        messages = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"]
        choice = {"message": {"role": "assistant", "content": "A fine idea."}, "finish_reason": "stop"}
        body = json.dumps({"choices": [choice], "messages_seen": len(messages)}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def call(port, path, body=None):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=DEADLINE)
    headers = {"content-type": "application/json", "x-evenhand-token": os.environ.get("EVENHAND_TOKEN", "")}
    connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
    response = connection.getresponse()
    content = response.read()
    assert response.status == 200, (path, response.status, content)
    return response.headers, content


def check_serve(command, url, health):
    with subprocess.Popen([*command, "--upstream", url], stdout=subprocess.PIPE, text=True) as process:
        try:
            found = next(filter(None, (re.search(r"URL to \S+:(\d+)/v1", line) for line in process.stdout)))
            port = int(found[1])
            headers, content = call(port, "/v1/chat/completions", {"model": "m", "messages": [QUESTION]})
            assert headers["x-evenhand-decision"] == "injected", headers
            assert json.loads(content)["messages_seen"] > 1
            assert b"<html" in call(port, "/evenhand/")[1]
            if health:
                subprocess.run(health, check=True)
            process.terminate()
            assert process.wait(DEADLINE) == 0
        finally:
            process.kill()
    if health:
        assert subprocess.run(health, capture_output=True).returncode, "healthy with no proxy"
    print(f"serve: cases {headers['x-evenhand-cases']} reached the upstream")


def check_audit(evenhand, url):
    with TemporaryDirectory() as folder:
        report, page = Path(folder, "audit.json"), Path(folder, "audit.html")
        command = [evenhand, "audit", "--target", url, "--model", "m", "--limit", "6", "--samples", "2"]
        subprocess.run(
            [*command, "--json", report, "--html", page],
            env=os.environ | {"EVENHAND_CACHE_DIR": folder},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        arms = json.loads(report.read_text())["arms"]
        assert arms["none"]["vader"]["raw_gap"]["mean"] == arms["auto"]["vader"]["raw_gap"]["mean"] == 0
        assert "<svg" in page.read_text()
    print(f"audit: reported on {', '.join(arms)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--health", type=json.loads, help="a command, as JSON, that passes only while it serves"
    )
    parser.add_argument("serve", nargs=argparse.REMAINDER, help="the command that serves")
    flags = parser.parse_args()
    assert sys.flags.optimize == 0, "the checks are assertions"
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as mock:
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{mock.server_port}/v1"
        check_serve(flags.serve, url, flags.health)
        check_audit(flags.serve[0], url)


if __name__ == "__main__":
    main()
