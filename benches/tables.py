"""Usage: tables.py BINARY POSTGRES_URL. Measures `query_table` beside SQL tools that answer the same questions."""

import json
import sqlite3
import statistics
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from typing import Any

from installation import Installation, install
from load import Call, Server
from postgres import database, psql

SIZES = (100_000, 1_000_000)
SECONDS_FOR_A_PAIR = 1.0
LEAST_ROUNDS = 7
SCHEMA = """
    CREATE TABLE customers (id integer PRIMARY KEY, name text NOT NULL, country text);
    CREATE TABLE orders (id integer PRIMARY KEY, customer_id integer REFERENCES customers, placed timestamp,
        status text, total numeric(8, 2), note text);
    INSERT INTO customers {numbers} SELECT n, 'Customer ' || n, 'Country ' || (n % 30) FROM c WHERE n <= {size} / 20;
    INSERT INTO orders {numbers} SELECT n, n % ({size} / 20) + 1, {moment}, 'state ' || (n % 5), (n % 9000) / 100.0,
        'Leave parcel ' || n || ' at the kiosk' FROM c;
    CREATE INDEX by_customer ON orders (customer_id);
    ANALYZE"""
SPELLINGS = {
    "SQLite": {
        "moment": "datetime('2030-01-01', (n % 700) || ' days')",
        "month": "substr(placed, 1, 7)",
        "like": "LIKE",
    },
    "Postgres": {"moment": "date '2030-01-01' + n % 700", "month": "to_char(placed, 'YYYY-MM')", "like": "ILIKE"},
}
SOLD = [{"fn": "sum", "column": "total", "as": "sold"}]
# Each question has its query, its SQL, and whether its rows come with links.
QUESTIONS: dict[str, tuple[dict[str, object], str, bool]] = {
    "One row by its key": (
        {"where": [{"column": "id", "op": "=", "value": 77}]},
        "SELECT * FROM orders WHERE id = 77",
        True,
    ),
    "A customer's 20 orders, through a link": (
        {"columns": ["id", "total", "customer.name"], "where": [{"column": "customer_id", "op": "=", "value": 7}]},
        "SELECT o.id, total, name FROM orders o LEFT JOIN customers c ON c.id = customer_id WHERE customer_id = 7 ORDER BY 1",
        True,
    ),
    "Sums by month": (
        {"group_by": ["placed:month"], "measures": SOLD},
        "SELECT {month} AS month, sum(total) AS sold FROM orders GROUP BY 1 ORDER BY 1",
        False,
    ),
    "Sums by a linked column": (
        {
            "where": [{"column": "status", "op": "=", "value": "state 1"}],
            "group_by": ["customer.country"],
            "measures": SOLD,
        },
        (
            "SELECT country, sum(total) AS sold FROM orders LEFT JOIN customers c ON c.id = customer_id "
            "WHERE status = 'state 1' GROUP BY 1 ORDER BY 1"
        ),
        False,
    ),
    "A text anywhere in a column": (
        {"where": [{"column": "note", "op": "contains", "value": "PARCEL 4711 at the kiosk"}]},
        "SELECT * FROM orders WHERE note {like} '%PARCEL 4711 at the kiosk%' ORDER BY id",
        True,
    ),
    "A count of matching rows": (
        {"where": [{"column": "total", "op": ">", "value": 50}], "measures": [{"fn": "count", "as": "n"}]},
        "SELECT count(*) AS n FROM orders WHERE total > 50",
        False,
    ),
}
SECOND_PAGE = "SELECT * FROM orders WHERE id > 50 ORDER BY id LIMIT 50"


class Client:
    def __init__(self, server: Server) -> None:
        self.server, self.connection = server, HTTPConnection(server.url.split("/")[2])

    def send(self, call: Call) -> bytes:
        self.connection.request("POST", "/w/w/mcp", call.body(), call.headers(self.server))
        response = self.connection.getresponse()
        assert response.status == 200, response.read()
        return response.read()

    def result(self, call: Call) -> Any:
        result = json.loads(self.send(call))["result"]
        assert not result.get("isError"), result
        return result["structuredContent"]

    def values(self, call: Call) -> list[object]:
        """Gives the cells with numbers rounded to cents, since SQLite's own sums have float noise."""
        cells = [cell for row in self.result(call)["rows"] for cell in row.values()]
        return [round(float(cell), 2) if str(cell).replace(".", "").isdigit() else cell for cell in cells]

    def compare(self, label: str, one: Call, other: Call) -> None:
        """Sends the two calls in turn, so that the machine's moods fall on both."""
        times: tuple[list[float], list[float]] = ([], [])
        end = time.perf_counter() + SECONDS_FOR_A_PAIR
        while len(times[0]) < LEAST_ROUNDS or time.perf_counter() < end:
            for call, own in zip((one, other), times):
                started = time.perf_counter()
                self.send(call)
                own.append(1000 * (time.perf_counter() - started))
        first, second = map(statistics.median, times)
        print(f"  {label}: {first / second:.2f} times ({first:.2f} ms against {second:.2f})", flush=True)


def query(arguments: dict[str, object]) -> Call:
    return Call("tools/call", {"name": "query_table", "arguments": {"table": "orders", **arguments}})


def tool(number: int) -> Call:
    return Call("tools/call", {"name": f"sql{number}", "arguments": {}})


def measure(client: Client, size: int) -> None:
    second_page = query({"cursor": client.result(query({}))["nextCursor"]})
    asked = {label: query(arguments) for label, (arguments, _, _) in QUESTIONS.items()}
    for number, (label, call) in enumerate({**asked, "A page of 50 rows, without its total": second_page}.items()):
        assert client.values(call) == client.values(tool(number)), label
        client.compare(label, call, tool(number))
    print(f"  Peak memory: {client.server.resident_mib('VmHWM'):.0f} MiB")
    cursor: dict[str, object] = {}
    seen = 0
    while seen < size - 100:
        page = client.result(query({**cursor, "limit": min(5000, size - 100 - seen)}))
        cursor, seen = {"cursor": page["nextCursor"]}, seen + page["count"]
    client.compare("The last page but one, against the second", query(cursor), second_page)


def run(lectern: Installation, address: str, spelling: dict[str, str], size: int) -> None:
    lectern.run("workspace", "create", "w")
    lectern.run("source", "add", "db", address, "--workspace", "w")
    statements = [(sql.format(**spelling), links) for _, sql, links in QUESTIONS.values()] + [(SECOND_PAGE, True)]
    tools = [
        {"name": f"sql{number}", "source": "db", "sql": sql, **({"link": "db://orders/{id}"} if links else {})}
        for number, (sql, links) in enumerate(statements)
    ]
    tables = [{"name": name, "source": "db", "table": name} for name in ("customers", "orders")]
    lectern.load("w", {"tables": tables, "tools": tools})
    token = lectern.run("token", "create", "--workspace", "w", "--name", "t")
    with subprocess.Popen(lectern.command("serve", "--listen", "127.0.0.1:0"), stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            base = process.stdout.readline().split()[-1].decode()
            measure(Client(Server(process.pid, f"http://{base}/w/w/mcp", token)), size)
        finally:
            process.terminate()


def main(binary: str, postgres: str) -> None:
    for engine, spelling in SPELLINGS.items():
        for size in SIZES:
            print(f"{engine}, {size:,} rows")
            numbers = f"WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < {size})"
            script = SCHEMA.format(numbers=numbers, size=size, **spelling)
            with install(binary, "--rate-limit", "1000000") as lectern, database(postgres) as address:
                if engine == "Postgres":
                    psql(address, script)
                    psql(address, "VACUUM")
                else:
                    file = lectern.directory / "shop.sqlite"
                    with closing(sqlite3.connect(file)) as connection:
                        connection.executescript(script)
                    address = f"sqlite:{file}"
                run(lectern, address, spelling, size)


if __name__ == "__main__":
    main(*sys.argv[1:])
