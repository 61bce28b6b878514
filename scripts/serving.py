"""What `load` and the browser tests share: a server of their own on loopback, and a client."""

import contextlib
import http.client
import json
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


@contextlib.contextmanager
def serve(program, *flags, port=0):
    """Gives the process and its port. It ends as by `kill -9`."""
    command = [program, "serve", "--listen", str(port), *map(str, flags)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            for line in process.stderr:
                said += line
                if listening := re.match(r"Listening on .*:(\d+)", line):
                    yield process, int(listening[1])
                    return
            raise SystemExit(said)
        finally:
            process.kill()


class Client:
    """One connection. Any answer but 200 is an error."""

    def __init__(self, port):
        self.connection = http.client.HTTPConnection("127.0.0.1", port)

    def send(self, path, body=None):
        if isinstance(body, (dict, list)):
            body = json.dumps(body).encode()
        self.connection.request("GET" if body is None else "POST", path, body)
        response = self.connection.getresponse()
        response.body = response.read()
        if response.status != 200:
            raise RuntimeError(f"{path}: {response.status} {response.body.decode()}")
        return response
