"""Usage: fan_out.py RELEASE_FOLDER POSTGRES_URL. Times a notice's way to many listeners, beside a bare broadcast."""

import select
import socket
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from http.client import HTTPConnection

from installation import install
from load import Server, allow_many_sockets, listen, started
from postgres import database
from scale import serve

# One workspace may have about a third of a node's 20,000 connections as streams.
SIZES, ROUNDS = (1000, 5000), 31
NOTICE = b'{"jsonrpc":"2.0","method":"notifications/prompts/list_changed","params":{"_meta":{"subscriptionId":1}}}'


def until_all_have_heard(streams: list[socket.socket], tell: Callable[[], float]) -> float:
    """`tell` gives the moment from which to count. The result is in ms."""
    waiting = {stream.fileno(): stream for stream in streams}
    with select.epoll() as poll:
        for number in waiting:
            poll.register(number, select.EPOLLIN)
        began = tell()
        while waiting:
            ready = poll.poll(10)
            assert ready, f"{len(waiting)} listeners heard nothing"
            for number, _ in ready:
                if number in waiting and b"list_changed" in waiting[number].recv(65536):
                    del waiting[number]
        return (time.perf_counter() - began) * 1000


def median_ms(server: Server, listeners: int, tell: Callable[[], float]) -> float:
    """Only one server's streams are open at a time, to stay under the limit on open files."""
    with ExitStack() as stack:
        streams, rounds = [stack.enter_context(listen(server)) for _ in range(listeners)], []
        for _ in range(ROUNDS):
            rounds.append(until_all_have_heard(streams, tell))
            time.sleep(0.05)
        return statistics.median(rounds)


def compare(release: str, postgres: str, listeners: int) -> str:
    with ExitStack() as stack:
        flags = ["--database-url", stack.enter_context(database(postgres)), "--rate-limit", "1000000"]
        lectern = stack.enter_context(install(f"{release}/lectern", *flags, "--max-streams", str(listeners)))
        lectern.run("workspace", "create", "w", "--anonymous")
        editing, telling = stack.enter_context(serve(lectern)), stack.enter_context(serve(lectern))
        empty = stack.enter_context(tempfile.TemporaryDirectory())
        pid, address = stack.enter_context(started([f"{release}/floor", empty], "listening on"))
        floor, edits = HTTPConnection(address), []

        def broadcast() -> float:
            began = time.perf_counter()
            floor.request("POST", "/tell", NOTICE)
            assert int(floor.getresponse().read()) == listeners
            return began

        def edit() -> float:
            """The commit lies between the request and its answer, so counting from the request is an upper bound."""
            began = time.perf_counter()
            editing.manage("POST", "/w/bundle", {"format": 1, "prompts": [{"name": "p", "text": str(began)}]})
            edits.append((time.perf_counter() - began) * 1000)
            return began

        bare_ms = median_ms(Server(pid, f"http://{address}/listen"), listeners, broadcast)
        our_ms = median_ms(Server(telling.server.pid, f"http://{telling.address}/w/w/mcp"), listeners, edit)
        return (
            f"bare axum {bare_ms:.1f} ms; Lectern {our_ms:.1f} ms from the edit's request, "
            f"{our_ms / bare_ms:.1f} times; the edit's own answer took {statistics.median(edits):.1f} ms of that"
        )


def main(release: str, postgres: str) -> None:
    allow_many_sockets()
    for listeners in SIZES:
        print(f"{listeners:,} listeners: {compare(release, postgres, listeners)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
