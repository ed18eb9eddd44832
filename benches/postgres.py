"""Databases of a benchmark's own, on a server whose URL is that of a user on loopback who may create them."""

import os
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread
from urllib.parse import urlsplit

from load import process_status


def psql(url: str, sql: str) -> None:
    subprocess.run(["psql", "--quiet", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--command", sql, url], check=True)


@contextmanager
def database(server: str) -> Iterator[str]:
    name = f"bench_{secrets.token_hex(6)}"
    psql(server, f"CREATE DATABASE {name}")
    try:
        yield urlsplit(server)._replace(path=f"/{name}", query="sslmode=disable").geturl()
    finally:
        psql(server, f"DROP DATABASE {name} WITH (FORCE)")


def server_cpu_seconds(url: str) -> float:
    """Adds up all the processes of a server on this machine, with those that have ended."""
    query = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'"
    checkpointer = int(subprocess.check_output(["psql", "--no-psqlrc", "--tuples-only", "--command", query, url]))
    parent = process_status(checkpointer)[1]
    # A connection that was cut at the end of a load must have ended, or it could be counted twice or not at all.
    time.sleep(0.1)
    statuses = (process_status(int(entry.name)) for entry in Path("/proc").iterdir() if entry.name.isdigit())
    live = sum(int(status[11]) + int(status[12]) for status in statuses if status[1:2] == [parent])
    return (live + sum(map(int, process_status(int(parent))[11:15]))) / os.sysconf("SC_CLK_TCK")


def relay(source: socket.socket, sink: socket.socket, seconds: float) -> None:
    with suppress(OSError), sink:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 20):
            time.sleep(seconds)
            sink.sendall(data)
        sink.shutdown(socket.SHUT_RDWR)


def distant(url: str, round_trip_ms: float) -> str:
    """A URL of the same database, through a proxy that delays each answer."""
    parts, listener = urlsplit(url), socket.create_server(("127.0.0.1", 0))

    def accept() -> None:
        while True:
            near, far = listener.accept()[0], socket.create_connection((parts.hostname, parts.port or 5432))
            Thread(target=relay, args=(near, far, 0), daemon=True).start()
            Thread(target=relay, args=(far, near, round_trip_ms / 1000), daemon=True).start()

    Thread(target=accept, daemon=True).start()
    return parts._replace(netloc=f"{parts.netloc.rpartition('@')[0]}@127.0.0.1:{listener.getsockname()[1]}").geturl()
