"""Usage: search.py BINARY [OTHER_BINARY]. Measures `search` at three sizes, on Linux, beside another build if given."""

import itertools
import os
import random
import re
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

from installation import Installation, install
from load import Call
from scale import Node, median_ms, serve

SIZES = (1_000, 10_000, 100_000)
DOCUMENTS_A_BUNDLE = 10_000
WORKSPACES = 10_000
ROWS = 1_000_000
METRICS_TOKEN = "bench"
COMMON = ["the", "of", "and", "to", "in", "a", "is", "that", "for", "with", "as", "on", "by", "are", "was"]
SYLLABLES = [consonant + vowel for consonant in "bcdfglmnprstv" for vowel in "aeiou"]


class Writer:
    """Writes text whose words follow Zipf's law, with English stop words as the commonest."""

    def __init__(self) -> None:
        self.random = random.Random(1)
        stems = ("".join(self.random.choices(SYLLABLES, k=self.random.randint(2, 4))) for _ in range(30_000))
        self.words = COMMON + [stem + ending for stem in stems for ending in ("", "s", "ing")]
        self.weights = list(itertools.accumulate(1 / rank for rank in range(1, len(self.words) + 1)))

    def text(self, words: int) -> str:
        return " ".join(self.random.choices(self.words, cum_weights=self.weights, k=words))

    def document(self, number: int) -> dict[str, object]:
        text = "\n\n".join(f"{self.text(100)}." for _ in range(2))
        return {"name": f"d{number}", "uri": f"docs://d{number}", "title": self.text(6), "text": text}


def search(node: Node, query: str, workspace: str = "w") -> int:
    result = node.ask(workspace, Call("tools/call", {"name": "search", "arguments": {"query": query}}))
    assert not result["isError"] and "notes" not in result["structuredContent"], str(result)[-500:]
    return len(result["structuredContent"]["results"])


def cpu_ms(node: Node, queries: list[str]) -> str:
    """Sends the queries until the server has used enough CPU for its clock's ticks not to matter."""
    before, began, count = node.server.cpu_seconds(), time.perf_counter(), 0
    for count, query in enumerate(itertools.cycle(queries), 1):
        search(node, query)
        if count % len(queries) == 0 and time.perf_counter() - began > 1:
            break
    return f"{1000 * (node.server.cpu_seconds() - before) / count:.2f}"


def index_mib(node: Node) -> float:
    """A build that keeps its index in the store has no such metric, and counts as 0."""
    node.connection.request("GET", "/metrics", headers={"Authorization": f"Bearer {METRICS_TOKEN}"})
    sizes = re.findall(rb"^lectern_search_index_bytes (\d+)", node.connection.getresponse().read(), re.MULTILINE)
    return sum(map(int, sizes)) / 2**20


def create(lectern: Installation) -> None:
    lectern.run("workspace", "create", "w", "--anonymous")
    lectern.load("w", {"workspace": {"libraryTools": True}})


def first_search(node: Node, query: str) -> str:
    node.ask("w", Call("prompts/list", {}))
    began = time.perf_counter()
    assert search(node, query)
    took = time.perf_counter() - began
    return f"first search {took:.2f} s, index {index_mib(node):.1f} MiB"


def documents(lectern: Installation, size: int) -> Iterator[str]:
    writer = Writer()
    create(lectern)
    for start in range(0, size, DOCUMENTS_A_BUNDLE):
        lectern.load(
            "w", {"resources": [writer.document(n) for n in range(start, min(size, start + DOCUMENTS_A_BUNDLE))]}
        )
    with serve(lectern) as node:
        yield first_search(node, writer.words[500])
        yield "a question of 8 words: " + cpu_ms(node, [writer.text(8) for _ in range(20)]) + " ms of CPU"
        yield "a rare word: " + cpu_ms(node, writer.words[5000:5020]) + " ms"
        yield "a common word: " + cpu_ms(node, [writer.words[20]]) + " ms"
        yield "that word 32 times: " + cpu_ms(node, [" ".join([writer.words[20]] * 32)]) + " ms"
        yield "a phrase of stop words: " + cpu_ms(node, ['"of the"']) + " ms"

        def edit(turn: int) -> None:
            node.manage(
                "POST", "/w/bundle", {"format": 1, "resources": [{**writer.document(turn), "title": f"edit{turn}"}]}
            )
            assert search(node, f"edit{turn}")

        yield f"an edit and the search that finds it: {median_ms(edit, 21):.1f} ms"


def rows(lectern: Installation) -> Iterator[str]:
    writer, sheet = Writer(), lectern.directory / "sales.csv"
    lines = (f"{n},INV-{n:07},shop{n % 100},{writer.text(6)},{n % 9000 / 100}\n" for n in range(ROWS))
    sheet.write_text("id,invoice,shop,note,total\n" + "".join(lines))
    create(lectern)
    lectern.run("source", "upload", "db", str(sheet), "--workspace", "w")
    lectern.load("w", {"tables": [{"name": "sales", "source": "db", "table": "db"}]})
    with serve(lectern) as node:
        yield first_search(node, "INV-0000042")
        yield "a question of 8 words: " + cpu_ms(node, [writer.text(8) for _ in range(20)]) + " ms of CPU"
        yield "a code: " + cpu_ms(node, ["INV-0000042"]) + " ms"


def small_workspaces(lectern: Installation) -> Iterator[str]:
    writer = Writer()
    bundle = {"format": 1, "workspace": {"libraryTools": True}, "resources": [writer.document(n) for n in range(3)]}
    with serve(lectern) as node:
        for number in range(WORKSPACES):
            node.manage("POST", "", {"name": f"t{number}", "anonymous": True})
            node.manage("POST", f"/t{number}/bundle", bundle)
    with serve(lectern) as node:
        yield f"{node.server.resident_mib():.0f} MiB at start"
        for number in range(WORKSPACES):
            node.ask(f"t{number}", Call("resources/list", {}))
        yield f"{node.server.resident_mib():.0f} MiB once each has been listed"
        for number in range(WORKSPACES):
            assert search(node, "the", f"t{number}")
        yield f"{node.server.resident_mib():.0f} MiB right after each has been searched"
        yield f"indexes {index_mib(node):.0f} MiB, until they have been unused for a minute"
    yield f"a store of {(lectern.directory / 'data/lectern.db').stat().st_size >> 20} MiB"


def main(*binaries: str) -> None:
    def report(heading: str, builds: tuple[str, ...], measure: Callable[[Installation], Iterator[str]]) -> None:
        for binary in builds:
            with install(binary, "--rate-limit", "1000000") as lectern:
                print(f"{heading}, {binary}", *measure(lectern), sep="\n  ", flush=True)

        os.environ["LECTERN_METRICS_TOKEN"] = METRICS_TOKEN

    for size in SIZES:
        report(f"{size:,} documents", binaries, partial(documents, size=size))
    report(f"{ROWS:,} rows", binaries[:1], rows)
    report(f"{WORKSPACES:,} workspaces of 3 documents", binaries, small_workspaces)


if __name__ == "__main__":
    main(*sys.argv[1:])
