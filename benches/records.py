"""Usage: records.py BINARY. Measures what the record of calls adds to the CPU time of a request. It needs wrk."""

import statistics
import sys
import time
from contextlib import ExitStack

from installation import install
from load import Call, Server, measure, started

ROUNDS, SECONDS = 7, 2
ITEMS: dict[str, object] = {
    "prompts": [{"name": "reply", "text": "Write to {{who}}. " + "Use plain words, and keep it short. " * 28}],
    "tools": [{"name": "one", "sql": "SELECT :id AS id", "parameters": [{"name": "id", "type": "integer"}]}],
}
CALLS = {
    "`prompts/get`, 1 KB": Call("prompts/get", {"name": "reply", "arguments": {"who": "Ann"}}),
    "One row, SQLite": Call("tools/call", {"name": "one", "arguments": {"id": 500}}),
}


def start(stack: ExitStack, binary: str, *flags: str) -> Server:
    lectern = stack.enter_context(install(binary, "--rate-limit", "1000000", *flags))
    lectern.run("workspace", "create", "w")
    lectern.load("w", ITEMS)
    token = lectern.run("token", "create", "--workspace", "w", "--name", "bench")
    pid, address = stack.enter_context(started(lectern.command("serve", "--listen", "127.0.0.1:0"), "listening on"))
    return Server(pid, f"http://{address}/w/w/mcp", token)


def micros(server: Server, call: Call) -> float:
    """The time includes writing the last batch, which comes after the load."""
    before = server.cpu_seconds()
    requests = measure(server, call, call.send(server), 32, SECONDS).requests
    time.sleep(1.2)
    return (server.cpu_seconds() - before) * 1e6 / requests


def main(binary: str) -> None:
    with ExitStack() as stack:
        recording, silent = start(stack, binary), start(stack, binary, "--call-days", "0")
        for label, call in CALLS.items():
            pairs = [(micros(recording, call), micros(silent, call)) for _ in range(ROUNDS)]
            on, off = (statistics.median(column) for column in zip(*pairs, strict=True))
            share = statistics.median(100 * (1 - without / total) for total, without in pairs)
            print(f"{label}: {on:.1f} µs with the record, {off:.1f} without; it takes {share:.1f} per cent", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
