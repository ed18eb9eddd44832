"""Usage: peers.py RELEASE_FOLDER TOOLBOX_BINARY POSTGRES_URL. Runs Lectern beside MCP Toolbox and a bare axum server.

It needs wrk and psql. The URL is that of a user on loopback who may create databases.
"""

import json
import socket
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from installation import Installation, install
from load import Call, Server, measure, started
from postgres import database, distant, psql, server_cpu_seconds

ROUNDS, SECONDS = 3, 2
TABLE = """
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer TEXT, city TEXT, status TEXT, placed TEXT, quantity INTEGER,
    price DOUBLE PRECISION, note TEXT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000)
INSERT INTO orders SELECT i, 'Customer ' || (i % 5000), 'City ' || (i % 90), 'shipped', '2031-03-' || (10 + i % 18),
    i % 50, i % 900 + 0.25, 'Leave parcel ' || i || ' at the door' FROM n;
"""
ONE = "SELECT * FROM orders WHERE id = {}"
HUNDRED = "SELECT * FROM orders WHERE id >= {} ORDER BY id LIMIT 100"
SUMS = "SELECT city, sum(quantity) AS sold FROM orders WHERE id <= {} GROUP BY 1 ORDER BY 1"
# Toolbox has no search of its own, so it gets Postgres's, with an index.
SEARCH = """SELECT id, ts_headline(body, question) AS text FROM (
    SELECT id, body, question FROM documents, websearch_to_tsquery('word' || {}::int) AS question
    WHERE words @@ question ORDER BY ts_rank(words, question) DESC, id LIMIT 20) AS best"""
DOCUMENTS = [" ".join(f"word{(number * 7 + place * place) % 5000}" for place in range(100)) for number in range(1000)]


@dataclass
class Case:
    call: Call
    # The answer must hold this text at least so many times.
    text: bytes
    times: int
    # Where Lectern has a built-in tool for the question, this is its call.
    built_in: Call | None = None


def tool(name: str, **arguments: object) -> Call:
    return Call("tools/call", {"name": name, "arguments": arguments})


def query_table(operator: str, value: int, **rest: object) -> Call:
    return tool("query_table", table="orders", where=[{"column": "id", "op": operator, "value": value}], **rest)


SOLD = [{"fn": "sum", "column": "quantity", "as": "sold"}]
CASES = {
    "`tools/list`, 50 tools": Case(Call("tools/list", {}), b'"inputSchema"', 50),
    "`prompts/get`, 1 KB": Case(Call("prompts/get", {"name": "reply", "arguments": {"who": "Ann"}}), b"Ann", 1),
    "One row, SQLite": Case(tool("one_sqlite", id=500), b"parcel 500 ", 1),
    "One row, Postgres": Case(tool("one_postgres", id=500), b"parcel 500 ", 1),
    "100 rows, SQLite": Case(tool("many_sqlite", id=500), b"parcel 5", 100),
    "100 rows, Postgres": Case(tool("many_postgres", id=500), b"parcel 5", 100),
    "`query_table`, one row": Case(tool("one_postgres", id=500), b"parcel 500 ", 1, query_table("=", 500)),
    "`query_table`, 40 sums": Case(
        tool("sums", id=40), b"City ", 40, query_table("<=", 40, group_by=["city"], measures=SOLD)
    ),
    "`search`, 1,000 documents": Case(tool("find", id=77), b"word77", 20, tool("search", query="word77")),
}
FAR_CASES = ("`prompts/get`, 1 KB", "One row, Postgres")
FAR = "Lectern, Postgres store 2 ms away"


def configuration(sqlite_file: Path, postgres: str) -> dict[str, object]:
    """Toolbox's own, which Lectern imports."""
    url = urlsplit(postgres)
    statements = {f"other_{number}": ("sqlite", ONE) for number in range(44)}
    statements |= {"sums": ("postgres", SUMS), "find": ("postgres", SEARCH)}
    for engine in ("sqlite", "postgres"):
        statements |= {f"one_{engine}": (engine, ONE), f"many_{engine}": (engine, HUNDRED)}
    tools = {
        name: {
            "kind": f"{engine}-sql",
            "source": engine,
            "description": "Finds orders by their number. Use it when the customer has given one.",
            "statement": sql.format("?" if engine == "sqlite" else "$1"),
            "parameters": [{"name": "id", "type": "integer", "description": "The order's number"}],
        }
        for name, (engine, sql) in statements.items()
    }
    server = {
        "host": url.hostname,
        "port": str(url.port or 5432),
        "user": url.username,
        "password": url.password or "-",
    }
    return {
        "sources": {
            "sqlite": {"kind": "sqlite", "database": str(sqlite_file)},
            "postgres": {"kind": "postgres", "database": url.path[1:], "queryParams": {"sslmode": "disable"}, **server},
        },
        "tools": tools,
        "prompts": {
            "reply": {
                "description": "Drafts a reply.",
                "arguments": [{"name": "who", "description": "The customer"}],
                "messages": [{"content": "Write to {{.who}}. " + "Use plain words, and keep it short. " * 28}],
            }
        },
    }


def start_lectern(stack: ExitStack, lectern: Installation, file: Path) -> Server:
    lectern.run("workspace", "create", "w")
    assert "skipped" not in lectern.run("import", "--workspace", "w", str(file))
    token = lectern.run("token", "create", "--workspace", "w", "--name", "bench")
    pid, address = stack.enter_context(started(lectern.command("serve", "--listen", "127.0.0.1:0"), "listening on"))
    return Server(pid, f"http://{address}/w/w/mcp", token)


def add_built_in_tools(lectern: Installation, server: Server, rows: str) -> Server:
    """They get a workspace of their own, so that both servers list the same 50 tools."""
    lectern.run("workspace", "create", "b")
    lectern.run("source", "add", "db", rows, "--workspace", "b")
    documents = [{"name": f"d{n}", "uri": f"docs://{n}", "text": text} for n, text in enumerate(DOCUMENTS)]
    tables = [{"name": "orders", "source": "db", "table": "orders"}]
    lectern.load("b", {"workspace": {"libraryTools": True}, "resources": documents, "tables": tables})
    token = lectern.run("token", "create", "--workspace", "b", "--name", "bench")
    return Server(server.pid, server.url.replace("/w/w/", "/w/b/"), token)


def start_toolbox(stack: ExitStack, binary: str, file: Path) -> Server:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = ["--disable-version-check", "--disable-reload", "--address", "127.0.0.1", "--port", str(port)]
    # It logs each request at its usual level, so that is off, as in Lectern.
    process = stack.enter_context(subprocess.Popen([binary, "--config", str(file), "--log-level", "ERROR", *flags]))
    stack.callback(process.terminate)
    while f"pid={process.pid}," not in subprocess.getoutput(f"ss -Hltnp 'sport = :{port}'"):
        assert process.poll() is None, "Toolbox ended"
        time.sleep(0.1)
    return Server(process.pid, f"http://127.0.0.1:{port}/mcp")


def make_data(stack: ExitStack, folder: Path, postgres: str) -> tuple[Path, str]:
    """Gives the file of the configuration, and the URL of the database that it reads."""
    rows = stack.enter_context(database(postgres))
    psql(rows, f"{TABLE} CREATE TABLE documents (id int, body text, words tsvector)")
    for start in range(0, len(DOCUMENTS), 100):
        values = (f"({n}, '{DOCUMENTS[n]}')" for n in range(start, start + 100))
        psql(rows, f"INSERT INTO documents VALUES {', '.join(values)}")
    psql(rows, "UPDATE documents SET words = to_tsvector(body); CREATE INDEX ON documents USING gin (words)")
    psql(rows, "VACUUM ANALYZE")
    sqlite3.connect(folder / "orders.db").executescript(TABLE).connection.close()
    file = folder / "tools.yaml"
    file.write_text(json.dumps(configuration(folder / "orders.db", rows), indent=1))
    return file, rows


def compare(label: str, targets: dict[str, tuple[Server, Call]], connections: int, postgres: str) -> None:
    answers = {name: call.send(server) for name, (server, call) in targets.items()}
    figures: dict[str, list[tuple[float, ...]]] = {name: [] for name in targets}
    for _ in range(ROUNDS):
        for name, (server, call) in targets.items():
            before = server_cpu_seconds(postgres)
            cost = measure(server, call, answers[name], connections, SECONDS)
            used = server_cpu_seconds(postgres) - before
            figures[name].append((cost.cpu_micros, used * 1e6 / cost.requests, cost.per_second, cost.p99_ms))
    medians = {
        name: [statistics.median(column) for column in zip(*runs, strict=True)] for name, runs in figures.items()
    }
    their_cpu, _, their_rate, _ = medians["Toolbox"]
    for name, (cpu, in_postgres, rate, p99) in medians.items():
        costs = f"{cpu:,.0f} | {their_cpu / cpu:.1f} | {in_postgres:,.0f}"
        print(f"| {connections} | {label} | {name} | {costs} | {rate:,.0f} | {rate / their_rate:.2f} | {p99:.1f} |")


def print_memory(servers: dict[str, Server], when: str) -> None:
    time.sleep(2)
    for name, server in servers.items():
        resident, own = server.resident_mib(), server.resident_mib("RssAnon")
        print(f"{name}: {resident:.1f} MiB {when}, {own:.1f} of it not mapped from files")


def main(release: str, toolbox: str, postgres: str) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        file, rows = make_data(stack, folder, postgres)
        near, far = (stack.enter_context(database(postgres)) for _ in range(2))
        stores = {
            "Lectern, SQLite store": [],
            "Lectern, Postgres store": ["--database-url", near],
            FAR: ["--database-url", distant(far, 2)],
        }
        ours = {
            name: stack.enter_context(install(f"{release}/lectern", "--rate-limit", "1000000", *flags))
            for name, flags in stores.items()
        }
        servers = {"Toolbox": start_toolbox(stack, toolbox, file)}
        servers |= {name: start_lectern(stack, lectern, file) for name, lectern in ours.items()}

        (folder / "answers").mkdir()
        targets: dict[str, dict[str, tuple[Server, Call]]] = {}
        for number, (label, case) in enumerate(CASES.items()):
            if case.built_in and "/w/w/" in servers[FAR].url:
                print_memory(servers, "after one request of each kind but the built-in tools")
                servers |= {name: add_built_in_tools(lectern, servers[name], rows) for name, lectern in ours.items()}
            targets[label] = {
                name: (server, case.built_in if case.built_in and name in ours else case.call)
                for name, server in servers.items()
                if name != FAR or label in FAR_CASES
            }
            for name, (server, call) in targets[label].items():
                answer = call.send(server)
                assert answer.count(case.text) >= case.times, f"{label}, {name}: {answer[:600]!r}"
            (folder / "answers" / str(number)).write_bytes(answer)
        print_memory(servers, "after those too")
        pid, address = stack.enter_context(started([f"{release}/floor", str(folder / "answers")], "listening on"))

        print(
            "| Connections | Request | Server | µs CPU | Cheaper by | Postgres µs | Requests/s | Faster by | p99 ms |"
        )
        for connections in (32, 1):
            for number, (label, case) in enumerate(CASES.items()):
                floor = {} if case.built_in else {"Bare axum": (Server(pid, f"http://{address}/{number}"), case.call)}
                compare(label, targets[label] | floor, connections, postgres)


if __name__ == "__main__":
    main(*sys.argv[1:])
