"""How soon a type change that the policy will refuse fails, beside the rewrite that it spares."""
import statistics
import time

import psycopg2
from harness import Figure, Server, expect

ROWS = 3_000_000
RETYPE = "ALTER TABLE events ALTER account TYPE text"


def refusal(server):
    started = time.perf_counter_ns()
    try:
        server.execute(RETYPE)
        code = None
    except psycopg2.Error as error:
        code = error.pgcode
    expect("the type change's error", code, "YE001")
    return (time.perf_counter_ns() - started) / 1000


def rewrite(server):
    server.execute("BEGIN", "SET LOCAL etlantic.dry_run = on")
    elapsed = server.time(RETYPE)
    server.execute("ROLLBACK")
    return elapsed


def run():
    server = Server()
    server.execute(
        "CREATE TABLE events (id bigint PRIMARY KEY, account integer, at timestamptz)",
        f"INSERT INTO events SELECT n, n % 1000, now() FROM generate_series(1, {ROWS}) n",
        "CREATE EXTENSION etlantic CASCADE", "SELECT etl_watch(profile => 'production')")
    refused = statistics.median(refusal(server) for _ in range(9))
    rewritten = statistics.median(rewrite(server) for _ in range(3))
    yield Figure("type change of 3,000,000 rows: its rewrite", rewritten / 1000, "ms")
    yield Figure("type change of 3,000,000 rows: its refusal", refused / 1000, "ms")
    yield Figure("refusal over rewrite", refused / rewritten, "x", at_most=0.1)
