"""Usage: neighbours.py BINARY POSTGRES_URL [FLOOD...]. Measures a quiet tenant's latency under each flood."""

import socket
import statistics
import sys
import threading
import time
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

from floods import FLOODS, TOOLS, Noisy, documents, flood
from installation import Installation, install
from load import Call
from postgres import database
from scale import Node, serve

ROUNDS, CALLS, PAUSE = 3, 500, 0.003
QUIET: dict[str, dict[str, object]] = {
    "postgres": {"source": "db", "sql": "SELECT 1 AS n"},
    "sqlite": {"sql": "SELECT 1 AS n"},
}


class Relay:
    """Leads to a database until it is told to hang."""

    def __init__(self, url: str) -> None:
        parts, self.hangs = urlsplit(url), False
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.far = (parts.hostname or "", parts.port or 5432)
        user = parts.netloc.rpartition("@")[0]
        self.url = parts._replace(netloc=f"{user}@127.0.0.1:{self.listener.getsockname()[1]}").geturl()
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self) -> None:
        while True:
            near, far = self.listener.accept()[0], socket.create_connection(self.far)
            for ends in ((near, far), (far, near)):
                threading.Thread(target=self.copy, args=ends, daemon=True).start()

    def copy(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(65536):
                if not self.hangs:
                    sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)


def furnish(lectern: Installation, quiet_url: str, noisy_url: str) -> str:
    """Returns the noisy tenant's token."""
    relay = Relay(noisy_url)
    for workspace, tools, url in (("quiet", QUIET, quiet_url), ("noisy", TOOLS, noisy_url)):
        lectern.run("workspace", "create", workspace, "--anonymous")
        lectern.run("source", "add", "db", url, "--workspace", workspace)
        lectern.load(workspace, {"tools": [{"name": name, **tool} for name, tool in tools.items()]})
    lectern.run("source", "add", "hung", relay.url, "--workspace", "noisy")
    listed = {"source": "hung", "sql": "SELECT :id AS id", "list": "SELECT 1 AS id"}
    templates = [{"name": f"t{n}", "uriTemplate": f"t{n}://{{id}}", **listed} for n in range(7)]
    large = {"name": "large", "uri": "docs://large", "mimeType": "text/csv", "text": "x," * 5_000_000}
    lectern.load("noisy", {"workspace": {"libraryTools": True}, "resources": [large], "templates": templates})
    relay.hangs = True
    return lectern.run("token", "create", "--workspace", "noisy", "--name", "noisy", "--manage")


def p99_ms(node: Node, tool: str) -> float:
    took = []
    for _ in range(CALLS):
        began = time.perf_counter()
        result = node.ask("quiet", Call("tools/call", {"name": tool}))
        took.append(time.perf_counter() - began)
        assert result["structuredContent"]["rows"] == [{"n": 1}]
        time.sleep(PAUSE)
    return statistics.quantiles(took, n=100)[-1] * 1000


def measure(lectern: Installation, token: str, name: str) -> None:
    """Each flood gets a new node, which is first measured at rest."""
    if name == "searches":
        lectern.load("noisy", {"resources": documents("d", 10_000)})
    with serve(lectern) as node:
        medians = []
        for activity in ("resting", name):
            with flood(Noisy(node.address, token), activity):
                rounds = [[p99_ms(node, tool) for tool in QUIET] for _ in range(ROUNDS)]
            medians.append([statistics.median(figures) for figures in zip(*rounds, strict=True)])
        ratios = (
            f"{tool} {rest:.2f} to {busy:.2f} ms, {busy / rest:.1f} times"
            for tool, rest, busy in zip(QUIET, *medians, strict=True)
        )
        print(f"{name}: {'; '.join(ratios)}; peak {node.server.resident_mib('VmHWM'):.0f} MiB", flush=True)


def main(binary: str, postgres: str, *chosen: str) -> None:
    with ExitStack() as stack:
        # The quiet tenant's pace is above the default rate limit, and one token may have all the listeners.
        lectern = stack.enter_context(install(binary, "--rate-limit", "1000", "--max-streams", "2000"))
        token = furnish(lectern, *(stack.enter_context(database(postgres)) for _ in range(2)))
        # The documents of the searches come last, or they would fill the first page of the list.
        for name in sorted(chosen or list(FLOODS)[1:], key=lambda name: name == "searches"):
            measure(lectern, token, name)


if __name__ == "__main__":
    main(*sys.argv[1:])
