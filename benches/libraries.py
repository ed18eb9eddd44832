"""Usage: libraries.py BINARY POSTGRES_URL. Measures a library of 100 items with 1,000 and with 10,000 followers."""

import statistics
import sys
import time
from contextlib import ExitStack

from fan_out import until_all_have_heard
from installation import install
from load import Call, Server, allow_many_sockets, listen
from postgres import database
from scale import Node, median_ms, serve

SIZES, ITEMS, ROUNDS = (1000, 10_000), 100, 11
TEXT = "Write to {{who}}. " + "Use plain words, and keep it short. " * 100


def use(node: Node, workspace: str) -> None:
    assert len(node.ask(workspace, Call("prompts/list", {}))["prompts"]) == ITEMS


def measure(binary: str, postgres: str, followers: int) -> str:
    with ExitStack() as stack:
        flags = ["--database-url", stack.enter_context(database(postgres)), "--rate-limit", "1000000"]
        lectern = stack.enter_context(install(binary, *flags, "--page-size", str(ITEMS)))
        lectern.run("workspace", "create", "base")
        lectern.load("base", {"prompts": [{"name": f"p{n}", "text": f"{n}. {TEXT}"} for n in range(ITEMS)]})
        editing = stack.enter_context(serve(lectern))
        names = [f"t{number}" for number in range(followers)]
        for name in names:
            editing.manage("POST", "", {"name": name, "anonymous": True})
            editing.manage("PUT", f"/{name}/libraries/base", {"attributes": {"tenant": name}})

        telling = stack.enter_context(serve(lectern))
        use(telling, names[0])
        before = telling.server.resident_mib("RssAnon")
        for name in names:
            use(telling, name)
        each_kib = (telling.server.resident_mib("RssAnon") - before) * 1024 / followers

        def publish() -> float:
            began = time.perf_counter()
            editing.manage("PUT", "/base/prompts/p7", {"text": f"{began}", "title": f"{began}"})
            return began

        def publish_and_read(turn: int) -> None:
            text = str(publish())
            assert text in str(telling.ask(names[turn], Call("prompts/get", {"name": "p7"})))

        publish_ms = median_ms(publish_and_read, 31)
        urls = (f"http://{telling.address}/w/{name}/mcp" for name in names)
        streams, rounds = [stack.enter_context(listen(Server(telling.server.pid, url))) for url in urls], []
        for _ in range(ROUNDS):
            rounds.append(until_all_have_heard(streams, publish))
            time.sleep(0.1)
        return (
            f"a publish and a follower's read of it on another node {publish_ms:.1f} ms; "
            f"one listener in each follower told within {statistics.median(rounds):.0f} ms; "
            f"{each_kib:.1f} KiB for each follower, beside {ITEMS * len(TEXT) / 1024:.0f} KiB of the library's text"
        )


def main(binary: str, postgres: str) -> None:
    allow_many_sockets()
    for followers in SIZES:
        print(f"{followers:,} followers: {measure(binary, postgres, followers)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
