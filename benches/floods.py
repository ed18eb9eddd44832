"""What a noisy tenant does to a node. Each flood runs in a process of its own, and goes on until that is ended."""

import json
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from multiprocessing import Process

from load import Call, Server

MIB = 1 << 20
COUNTING = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < {}) "
HOLDING = "SELECT max(CASE n WHEN 1 THEN randomblob(30000000) END), max(CASE n WHEN 2 THEN randomblob(30000000) END)"
# The time limit includes the wait for a place, which is long with many clients.
TOOLS: dict[str, dict[str, object]] = {
    "sleeping": {"source": "db", "sql": "SELECT pg_sleep(0.5)", "timeoutMs": 300_000},
    "computing": {"sql": COUNTING.format(10**6) + "SELECT count(*) FROM c", "timeoutMs": 300_000},
    "holding": {"sql": COUNTING.format(10**12) + HOLDING + " FROM c"},
}


def documents(prefix: str, count: int) -> list[dict[str, str]]:
    def text(n: int) -> str:
        return " ".join(f"common w{n * word % 977}" for word in range(150))

    return [{"name": f"{prefix}{n}", "uri": f"docs://{prefix}{n}", "text": text(n)} for n in range(count)]


@dataclass
class Noisy:
    address: str
    token: str

    def send(self, verb: str, path: str, body: bytes, headers: dict[str, str]) -> HTTPConnection:
        connection = HTTPConnection(self.address)
        connection.request(verb, path, body, {"Authorization": f"Bearer {self.token}", **headers})
        return connection

    def manage(self, verb: str, path: str, body: bytes) -> None:
        self.finish(self.send(verb, f"/api/v1/workspaces/noisy{path}", body, {}))

    def begin(self, call: Call) -> HTTPConnection:
        headers = {**call.headers(Server(0, "")), "Mcp-Name": str(call.params.get("name") or call.params.get("uri"))}
        return self.send("POST", "/w/noisy/mcp", call.body().encode(), headers)

    def call(self, name: str, **arguments: str) -> None:
        self.finish(self.begin(Call("tools/call", {"name": name, "arguments": arguments})))

    def finish(self, connection: HTTPConnection) -> None:
        response = connection.getresponse()
        response.read()
        connection.close()
        time.sleep(int(response.headers.get("Retry-After", 0)))

    def leave_unfinished(self, path: str, size: int, headers: str) -> None:
        host, port = self.address.split(":")
        with socket.create_connection((host, int(port))) as wire:
            wire.sendall(f"POST {path} HTTP/1.1\r\nHost: {host}\r\nContent-Length: {size}\r\n{headers}\r\n".encode())
            wire.settimeout(1)
            with suppress(TimeoutError):
                wire.recv(1)
                time.sleep(1)
                return
            wire.settimeout(None)
            for _ in range(size // MIB - 1):
                wire.sendall(bytes(MIB))
            wire.recv(1)

    def hold(self, call: Call) -> None:
        connection = self.begin(call)
        time.sleep(30)
        connection.close()

    def shake_hands(self) -> None:
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "b", "version": "1"}}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello})
        self.finish(self.send("POST", "/w/noisy/mcp", body.encode(), {"Content-Type": "application/json"}))


def upload(noisy: Noisy) -> None:
    noisy.leave_unfinished("/api/v1/workspaces/noisy/bundle", 95 * MIB, f"Authorization: Bearer {noisy.token}\r\n")


def import_documents(noisy: Noisy) -> None:
    bundle = {"format": 1, "resources": documents("new", 9000)}
    noisy.manage("POST", "/bundle?dryRun=true", json.dumps(bundle).encode())


def upload_sheet(noisy: Noisy) -> None:
    rows = "".join(f"{n},Part {n}\n" for n in range(60_000))
    noisy.manage("PUT", f"/sources/s{threading.get_native_id()}/file", f"id,name\n{rows}".encode())


LISTEN = Call("subscriptions/listen", {"notifications": {"toolsListChanged": True}})
# How many clients there are, and what each does again and again.
FLOODS: dict[str, tuple[int, Callable[[Noisy], None]]] = {
    "resting": (0, lambda _: None),
    "sleeping queries": (320, lambda noisy: noisy.call("sleeping")),
    "computing in SQLite": (320, lambda noisy: noisy.call("computing")),
    "holding SQLite's memory": (5, lambda noisy: noisy.call("holding")),
    "unfinished uploads": (40, upload),
    "unread answers": (200, lambda noisy: noisy.hold(Call("resources/read", {"uri": "docs://large"}))),
    "posts of strangers": (100, lambda noisy: noisy.leave_unfinished("/w/noisy/prompts/new", 10 * MIB, "")),
    "searches": (60, lambda noisy: noisy.call("search", query="common")),
    "imports": (1, import_documents),
    "sheets": (10, upload_sheet),
    "lists on a hung database": (20, lambda noisy: noisy.finish(noisy.begin(Call("resources/list", {})))),
    "handshakes": (1, Noisy.shake_hands),
    "listeners": (1045, lambda noisy: noisy.hold(LISTEN)),
    "wrong tokens": (20, lambda noisy: Noisy(noisy.address, secrets.token_hex()).call("sleeping")),
}


def run(noisy: Noisy, name: str) -> None:
    # A tenant's own machine would not compete with the node for its cores.
    os.nice(19)
    clients, act = FLOODS[name]

    def repeat() -> None:
        while True:
            with suppress(OSError, HTTPException):
                act(noisy)

    for _ in range(clients):
        threading.Thread(target=repeat).start()


@contextmanager
def flood(noisy: Noisy, name: str) -> Iterator[None]:
    process = Process(target=run, args=(noisy, name))
    process.start()
    time.sleep(2)
    try:
        yield
        assert process.is_alive() or name == "resting"
    finally:
        process.kill()
        process.join()
