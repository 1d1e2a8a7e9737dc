"""A subject's history over HTTP and through libpq, the server's memory, and the inbox."""
import base64
import json
import multiprocessing
import socket
import subprocess
import time
from pathlib import Path

from harness import Figure, Server, alternate, expect

VERSIONS = 20
CALLERS = 50
REQUESTS = 100_000
QUERY = ("SELECT coalesce(json_agg(r.*), '[]')::text"
         " FROM (SELECT * FROM etl_schema_history('{orders}', 100)) r")
MANY_TABLES = 50_000
INBOX = ("drift_by_subject?limit=500", "requests", "sink_proposals", "proposals?status=pending")
HISTORY = "/api/v1/history?subjects=orders"


class HttpCaller:
    """As little of a client as will do, so that Python's own time does not count."""

    def __init__(self, port, path=HISTORY):
        login = base64.b64encode(b"reader:secret").decode()
        self.request = (f"GET {path} HTTP/1.1\r\nHost: localhost\r\n"
                        f"Authorization: Basic {login}\r\n\r\n").encode()
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.answers = self.socket.makefile("rb")

    def __call__(self):
        self.socket.sendall(self.request)
        expect("status", self.answers.readline().split()[1], b"200")
        while (line := self.answers.readline()) != b"\r\n":
            if line.startswith(b"Content-Length"):
                length = int(line.split()[1])
        return self.answers.read(length).decode()


class SqlCaller:
    def __init__(self, server):
        self.cursor = server.connect("postgres").cursor()
        self.cursor.execute("SET SESSION AUTHORIZATION reader; SET jit = off")

    def __call__(self):
        self.cursor.execute(QUERY)
        return self.cursor.fetchone()[0]


def microseconds(caller, calls=20):
    started = time.perf_counter()
    for _ in range(calls):
        caller()
    return (time.perf_counter() - started) / calls * 1e6


def together(make_caller, calls=40):
    """The time for each call while many processes call, after each has connected."""
    barrier = multiprocessing.Barrier(CALLERS + 1)

    def work():
        caller = make_caller()
        caller()
        barrier.wait()
        microseconds(caller, calls)
        barrier.wait()

    processes = [multiprocessing.Process(target=work) for _ in range(CALLERS)]
    for process in processes:
        process.start()
    barrier.wait(120)
    started = time.perf_counter()
    barrier.wait(120)
    elapsed = time.perf_counter() - started
    for process in processes:
        process.join()
    return elapsed / calls / CALLERS * 1e6


def kilobytes(process):
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * 4


def add_tables_with_drift(server):
    for first in range(1000, MANY_TABLES, 500):
        server.execute(";".join(f"CREATE TABLE t{n} (id int)" for n in range(first, first + 500)))
    server.execute(*(f"ALTER TABLE t{n} RENAME id TO key" for n in range(0, MANY_TABLES, 500)),
                   "VACUUM ANALYZE")


def run():
    server = Server("max_connections = 100")
    server.execute("CREATE EXTENSION etlantic CASCADE", "SELECT etl_watch()",
                   "CREATE ROLE reader LOGIN PASSWORD 'secret'",
                   "SELECT etl_grant('reader', 'read')",
                   *(f"CREATE TABLE t{n} (id int)" for n in range(1000)),
                   "CREATE TABLE orders (id int)",
                   *(f"ALTER TABLE orders ADD c{n} text" for n in range(VERSIONS - 1)), "ANALYZE")
    Path(server.value("SHOW hba_file")).write_text(
        "local all postgres trust\nlocal all all scram-sha-256\n")
    server.execute("SELECT pg_reload_conf()")
    with subprocess.Popen(["etlantic", "serve", "--listen", "0", "-h", server.folder, "-p", "5432",
                           "-U", "postgres"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                          text=True) as process:
        try:
            yield from measure(server, process)
        finally:
            process.terminate()


def measure(server, process):
    port = int(process.stdout.readline().split(":")[2].split("/")[0])
    http, sql = HttpCaller(port), SqlCaller(server)
    expect("the same history", http(), sql())
    rounds = alternate([http, sql], microseconds, seconds=4)
    yield Figure(f"a history of {VERSIONS} versions through libpq", rounds.median(sql), "us")
    yield Figure("over HTTP, over that", rounds.median(http) / rounds.median(sql), "x", at_most=2)
    sides = [lambda: HttpCaller(port), lambda: SqlCaller(server)]
    rounds = alternate(sides, together, seconds=5, warm_up=0, at_least=3)
    yield Figure(f"the same with {CALLERS} callers",
                 rounds.median(sides[0]) / rounds.median(sides[1]), "x", at_most=2)

    session = HttpCaller(port, "/api/v1/notifications?limit=1")
    microseconds(session, 1000)
    before = kilobytes(process)
    microseconds(session, REQUESTS)
    yield Figure(f"memory gained over {REQUESTS:,} requests", kilobytes(process) - before, "kB",
                 at_most=256)

    add_tables_with_drift(server)
    callers = [HttpCaller(port, "/api/v1/" + path) for path in INBOX]
    expect("subjects with open drift", len(json.loads(callers[0]())), 100)
    rounds = alternate(callers, lambda caller: microseconds(caller, 1), seconds=3, warm_up=1,
                       at_least=3)
    yield Figure(f"the inbox's calls in turn, at {MANY_TABLES:,} tables",
                 sum(map(rounds.median, callers)) / 1000, "ms", at_most=1000)
