"""Loading one server with wrk, and reading what that cost it, on Linux."""

import json
import os
import resource
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

SCRIPT = """
wrk.method, wrk.body = "POST", [==[%s]==]
local expected, threads = io.open([==[%s]==], "rb"):read("*a"), {}
wrong = 0
function setup(thread) table.insert(threads, thread) end
function response(status, headers, body)
  if status ~= 200 or body ~= expected then wrong = wrong + 1 end
end
function done(summary, latency)
  local errors = summary.errors
  local failed = threads[1]:get("wrong") + errors.connect + errors.read + errors.write + errors.timeout
  print(string.format("[%%d, %%d, %%d, %%d]", summary.requests, summary.duration, latency:percentile(99), failed))
end
"""


def process_status(pid: int) -> list[str]:
    """The fields of /proc/PID/stat after the name. A process that has ended has none."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    except OSError:
        return []


@dataclass
class Server:
    pid: int
    url: str
    token: str = ""

    def cpu_seconds(self) -> float:
        return sum(map(int, process_status(self.pid)[11:13])) / os.sysconf("SC_CLK_TCK")

    def resident_mib(self, field: str = "VmRSS") -> float:
        return int(Path(f"/proc/{self.pid}/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


@dataclass
class Call:
    method: str
    params: dict[str, object]

    def body(self) -> str:
        meta = {"protocolVersion": "2026-07-28", "clientCapabilities": {}, "clientInfo": {"name": "b", "version": "1"}}
        params = {**self.params, "_meta": {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}}
        return json.dumps({"jsonrpc": "2.0", "id": 1, "method": self.method, "params": params})

    def headers(self, server: Server) -> dict[str, str]:
        headers = {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": "2026-07-28",
            "Mcp-Method": self.method,
            "Mcp-Name": str(self.params.get("name", "")),
            "Authorization": server.token and f"Bearer {server.token}",
        }
        return {name: value for name, value in headers.items() if value}

    def send(self, server: Server) -> bytes:
        request = Request(server.url, self.body().encode(), self.headers(server))
        with build_opener(ProxyHandler({})).open(request) as response:
            return bytes(response.read())


def allow_many_sockets() -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def listen(server: Server) -> socket.socket:
    """A stream that hears of changes to the prompts, once it has been acknowledged."""
    call, url = Call("subscriptions/listen", {"notifications": {"promptsListChanged": True}}), urlsplit(server.url)
    headers = {**call.headers(server), "Host": "localhost", "Content-Length": str(len(call.body()))}
    lines = [f"POST {url.path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", call.body()]
    stream, heard = socket.create_connection((url.hostname, url.port or 80), timeout=10), b""
    stream.sendall("\r\n".join(lines).encode())
    while b"acknowledged" not in heard:
        heard += stream.recv(4096)
        assert heard.startswith(b"HTTP/1.1 200"), heard
    return stream


@dataclass
class Cost:
    cpu_micros: float
    per_second: float
    p99_ms: float
    requests: int


def measure(server: Server, call: Call, expected: bytes, connections: int, seconds: int) -> Cost:
    """Every answer must be exactly `expected`."""
    with tempfile.TemporaryDirectory() as folder:
        answer, script = Path(folder, "answer"), Path(folder, "script.lua")
        answer.write_bytes(expected)
        script.write_text(SCRIPT % (call.body(), answer))
        headers = [f"--header={name}: {value}" for name, value in call.headers(server).items()]
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", f"--script={script}", *headers, server.url]
        before = server.cpu_seconds()
        printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        used = server.cpu_seconds() - before
    requests, micros, p99, failed = json.loads(printed.splitlines()[-1])
    assert requests > 0 and failed == 0, f"{failed} of {requests} answers from {server.url} were wrong"
    return Cost(used * 1e6 / requests, requests * 1e6 / micros, p99 / 1000, requests)


@contextmanager
def started(command: list[str], sign: str) -> Iterator[tuple[int, str]]:
    """Gives the process's id and the last word of its first line that holds `sign`."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.pid, next(line for line in process.stdout if sign in line).split()[-1]
        finally:
            process.terminate()
