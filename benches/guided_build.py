"""Usage: guided_build.py LLVM_PROFDATA POSTGRES_URL. Builds target/dist/lectern with profile-guided optimisation.

It builds a binary that counts what it runs, puts that to work, and builds again with the counts. It needs Linux, wrk
and psql, and an llvm-profdata of the LLVM version that `rustc -vV` names.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import admin_lists
import peers
import scale
from installation import install
from load import Call, Server, measure
from postgres import database
from upload import write_sheet

ROOT = Path(__file__).resolve().parent.parent
BINARY, COUNTS = ROOT / "target/dist/lectern", ROOT / "target/counts"
# Code that never ran is laid apart from the rest, and the table of relocations is packed. Both keep pages of the binary
# out of memory.
LINKING = "-Clink-arg=-Wl,-z,keep-text-section-prefix,-z,pack-relative-relocs"
# Without this, code that runs only at the start would count as never run.
ONLY_UNUSED_IS_COLD = "-Cllvm-args=-profile-summary-cold-count=0"


def build(*flags: str) -> None:
    """Only Lectern's own crate gets the flags, so both builds share the compiled libraries."""
    command = ["cargo", "rustc", "--locked", "--profile", "dist", "--bin", "lectern", "--", LINKING, *flags]
    subprocess.run(command, cwd=ROOT, check=True)


def ask_in_a_session(server: Server, calls: list[Call]) -> None:
    """Most apps still speak a revision with a handshake, which the loads do not."""
    url, revision = urlsplit(server.url), "2025-11-25"
    headers = {
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "Authorization": f"Bearer {server.token}",
    }
    hello = {"protocolVersion": revision, "capabilities": {}, "clientInfo": {"name": "b", "version": "1"}}
    with closing(HTTPConnection(url.netloc)) as connection:
        for number, call in enumerate([Call("initialize", dict(hello)), *calls * 500]):
            message = {"jsonrpc": "2.0", "id": number, "method": call.method, "params": call.params}
            connection.request("POST", url.path, json.dumps(message).encode(), headers)
            response = connection.getresponse()
            assert "result" in json.loads(response.read())
            if session := response.getheader("Mcp-Session-Id"):
                headers |= {"Mcp-Session-Id": session, "MCP-Protocol-Version": revision}


def serve_requests(binary: str, postgres: str) -> None:
    with ExitStack() as stack:
        file, rows = peers.make_data(stack, Path(stack.enter_context(tempfile.TemporaryDirectory())), postgres)
        for flags in ([], ["--database-url", stack.enter_context(database(postgres))]):
            lectern = stack.enter_context(install(binary, "--rate-limit", "1000000", *flags))
            plain = peers.start_lectern(stack, lectern, file)
            built_in = peers.add_built_in_tools(lectern, plain, rows)
            for case in peers.CASES.values():
                server, call = (built_in, case.built_in) if case.built_in else (plain, case.call)
                for connections in (32, 1):
                    measure(server, call, call.send(server), connections, 1)
            ask_in_a_session(plain, [case.call for case in peers.CASES.values()][:4])
            reads = [Call("resources/read", {"uri": "docs://1"}), Call("resources/list", {})]
            ask_in_a_session(built_in, reads)


def train(binary: str, postgres: str) -> None:
    serve_requests(binary, postgres)
    admin_lists.main(binary)
    for case, size in ((scale.workspaces, 50), (scale.items, 10_000), (scale.rows, 10_000), (scale.streams, 200)):
        with install(binary, "--rate-limit", "1000000", "--max-streams", "10000") as lectern:
            lectern.run("workspace", "create", "w", "--anonymous")
            case(lectern, size)
    with install(binary) as lectern:
        lectern.run("workspace", "create", "w")
        write_sheet(lectern.directory / "orders.csv", 100_000)
        lectern.run("source", "upload", "orders", str(lectern.directory / "orders.csv"), "--workspace", "w")


def gather_counts(profdata: str, postgres: str) -> None:
    shutil.rmtree(COUNTS, ignore_errors=True)
    build(f"-Cprofile-generate={COUNTS}")
    train(str(BINARY), postgres)
    subprocess.run([profdata, "merge", "--output", COUNTS / "all.profdata", *COUNTS.glob("*.profraw")], check=True)


def build_from_counts() -> None:
    build(f"-Cprofile-use={COUNTS / 'all.profdata'}", ONLY_UNUSED_IS_COLD)


if __name__ == "__main__":
    _, profdata, postgres = sys.argv
    # Neither of these should first fail when the long build is done.
    subprocess.run([profdata, "--version"], check=True)
    with database(postgres):
        pass
    gather_counts(profdata, postgres)
    build_from_counts()
