"""`kafflow monitor` as a process, and a client that asks what its page would."""

import json
import subprocess
from contextlib import contextmanager
from urllib.request import ProxyHandler, Request, build_opener

from tests.helpers import COMMAND

fetch = build_opener(ProxyHandler({})).open


def next_link(process):
    return next(line for line in process.stdout if "http://" in line).split()[-1]


@contextmanager
def monitor_process(*arguments, **options):
    command = [*COMMAND, "monitor", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Client:
    def __init__(self, link):
        self.address, self.secret = link.split("/#")
        self.secret = self.post("enter", {})["key"]

    def post(self, path, body, timeout=120, **changed):
        headers = {"Origin": self.address, "Authorization": f"Bearer {self.secret}"} | changed
        headers = {name: value for name, value in headers.items() if value is not None}
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        with fetch(Request(f"{self.address}/{path}", data, headers), timeout=timeout) as response:
            return json.load(response)

    def state(self, **options):
        return self.post("state", {"edition": None}, **options)
