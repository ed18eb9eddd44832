"""Usage: scale.py BINARY. Measures what must not grow with size, at one size and at ten times it, on Linux."""

import json
import sqlite3
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from typing import Any

from installation import Installation, install
from load import Call, Server, allow_many_sockets, listen, started


class Node:
    """A running Lectern, and one connection to it as the operator."""

    def __init__(self, pid: int, address: str, operator: str) -> None:
        self.server, self.address, self.operator = Server(pid, ""), address, operator
        self.connection = HTTPConnection(address)

    def send(self, verb: str, path: str, body: str, headers: dict[str, str]) -> Any:
        self.connection.request(verb, path, body.encode(), headers)
        response = self.connection.getresponse()
        answer = json.loads(response.read())
        assert response.status < 300 and "error" not in answer, answer
        return answer

    def manage(self, verb: str, path: str, body: object) -> Any:
        headers = {"Authorization": f"Bearer {self.operator}", "If-Match": "*"}
        return self.send(verb, f"/api/v1/workspaces{path}", json.dumps(body), headers)

    def ask(self, workspace: str, call: Call) -> Any:
        return self.send("POST", f"/w/{workspace}/mcp", call.body(), call.headers(self.server))["result"]


@contextmanager
def serve(lectern: Installation) -> Iterator[Node]:
    operator = lectern.run("token", "create", "--operator", "--name", str(time.time()))
    with started(lectern.command("serve", "--listen", "127.0.0.1:0"), "listening on") as (pid, address):
        yield Node(pid, address, operator)


def median_ms(work: Callable[[int], object], times: int) -> float:
    took = []
    for turn in range(times):
        began = time.perf_counter()
        work(turn)
        took.append(time.perf_counter() - began)
    return statistics.median(took) * 1000


def prompts(count: int) -> dict[str, object]:
    return {
        "format": 1,
        "prompts": [{"name": f"p{n}", "text": f"Write to {{{{who}}}} about {n}."} for n in range(count)],
    }


def workspaces(lectern: Installation, count: int) -> str:
    with serve(lectern) as node:
        for number in range(count):
            node.manage("POST", "", {"name": f"t{number}", "anonymous": True})
            node.manage("POST", f"/t{number}/bundle", prompts(5))

    def start(_: int) -> None:
        with started(lectern.command("serve", "--listen", "127.0.0.1:0"), "listening on"):
            pass

    start_ms = median_ms(start, 5)
    with serve(lectern) as node:
        idle = node.server.resident_mib()
        for number in range(count):
            assert len(node.ask(f"t{number}", Call("prompts/list", {}))["prompts"]) == 5
        return (
            f"start and stop {start_ms:.0f} ms; {idle:.0f} MiB, and {node.server.resident_mib():.0f} once all were used"
        )


def items(lectern: Installation, count: int) -> str:
    lectern.load("w", prompts(count))
    with serve(lectern) as node:

        def read(turn: int) -> str:
            return json.dumps(node.ask("w", Call("prompts/get", {"name": "p7", "arguments": {"who": str(turn)}})))

        def edit(turn: int) -> None:
            node.manage("PUT", "/w/prompts/p7", {"text": f"Edit {turn}"})
            assert f"Edit {turn}" in read(turn)

        load_ms = median_ms(read, 1)
        return f"first read {load_ms:.0f} ms; an edit and the read after it {median_ms(edit, 21):.1f} ms"


def rows(lectern: Installation, count: int) -> str:
    file = lectern.directory / "rows.db"
    fill = (
        f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {count}) INSERT INTO t SELECT i FROM n"
    )
    sqlite3.connect(file).executescript(f"CREATE TABLE t (id INTEGER PRIMARY KEY); {fill}").connection.close()
    lectern.run("source", "add", "db", f"sqlite:{file}", "--workspace", "w")
    template = {"name": "t", "uriTemplate": "t://{id}", "source": "db", "sql": "SELECT :id", "list": "SELECT id FROM t"}
    lectern.load("w", {"templates": [template]})
    with serve(lectern) as node:
        first = last = Call("resources/list", {})
        while "nextCursor" in (page := node.ask("w", last)):
            last = Call("resources/list", {"cursor": page["nextCursor"]})
        assert page["resources"][-1]["uri"] == f"t://{count}"
        first_ms, last_ms = median_ms(lambda _: node.ask("w", first), 51), median_ms(lambda _: node.ask("w", last), 51)
        return f"first page {first_ms:.1f} ms, last page {last_ms:.1f} ms"


def streams(lectern: Installation, count: int) -> str:
    with serve(lectern) as node, ExitStack() as stack:
        node.ask("w", Call("prompts/list", {}))
        before = node.server.resident_mib()
        for _ in range(count):
            stack.enter_context(listen(Server(node.server.pid, f"http://{node.address}/w/w/mcp")))
        return f"{(node.server.resident_mib() - before) * 1024 / count:.1f} KiB each"


def main(binary: str) -> None:
    allow_many_sockets()
    for case, size in ((workspaces, 1000), (items, 5000), (rows, 100_000), (streams, 500)):
        for count in (size, 10 * size):
            with install(binary, "--rate-limit", "1000000", "--max-streams", "10000") as lectern:
                lectern.run("workspace", "create", "w", "--anonymous")
                print(f"{count:,} {case.__name__}: {case(lectern, count)}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
