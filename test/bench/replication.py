"""What a release that pauses twelve tables costs the others, and verifying beside copying."""
import os
import statistics
import time
from collections.abc import Iterator

from harness import Figure, Server, expect
from sinks import TABLE, wait_for

ROWS = int(os.environ.get("ETLANTIC_ROWS", 1_000_000))
ROUNDS = 3
TABLES = [f"t{number}" for number in range(12)]
PRELOAD = "shared_preload_libraries = etlantic"

# PostgreSQL's defaults, where the test servers have others.
DEFAULTS = ("max_replication_slots = 10", "max_worker_processes = 8", "max_slot_wal_keep_size = -1")


def publish(*statements: str) -> tuple[Server, Server]:
    """Two servers that are set up as the manual says, before the destination subscribes."""
    source, destination = (Server(PRELOAD, *DEFAULTS) for _ in range(2))
    source.execute(*statements)
    for server in (source, destination):
        server.execute("CREATE EXTENSION etlantic CASCADE",
                       "SELECT etl_watch(profile => 'production')")
    source.execute("SELECT etl_sink_publish('p', '{public.*}')")
    return source, destination


def subscribe(source: Server, destination: Server) -> float:
    """Milliseconds until all tables are copied and live."""
    started = time.perf_counter()
    conninfo = f"host={source.folder} port=5432 user=postgres dbname=postgres"
    destination.execute(f"SELECT etl_sink_subscribe('p', '{conninfo}')", "CALL etl_sink_sync()")
    wait_for(destination, "SELECT bool_and(status = 'live') FROM etlantic.sinks")
    return (time.perf_counter() - started) * 1000


def release_delay() -> float:
    source, destination = publish(*(f"CREATE TABLE {table} (id int PRIMARY KEY, old int)"
                                    for table in [*TABLES, "other"]))
    subscribe(source, destination)
    source.execute("SELECT etl_schema_approve_window('postgres', 'public.*', '1 hour', 'release')",
                   "BEGIN", *(f"ALTER TABLE {table} DROP old" for table in TABLES), "COMMIT",
                   "INSERT INTO other VALUES (1)")
    delay = wait_for(destination, "SELECT EXISTS (SELECT FROM other)")
    expect("paused sinks and their slots",
           destination.value("SELECT ARRAY[count(*), count(DISTINCT slot)] FROM etlantic.sinks "
                             "WHERE status = 'paused'"), [len(TABLES), 1])
    source.stop()
    destination.stop()
    return delay


def copy_and_verify() -> tuple[float, float]:
    source, destination = publish(
        TABLE, f"INSERT INTO t SELECT n, n, md5(n::text), now() FROM generate_series(1, {ROWS}) n",
        "VACUUM ANALYZE t")
    copying = subscribe(source, destination)
    verifying = destination.time("SELECT count(*) FROM etl_sink_verify('t')") / 1000
    expect("ranges that differ", destination.cursor.fetchone()[0], 0)
    expect("rows copied", destination.value("SELECT count(*) FROM t"), ROWS)
    source.stop()
    destination.stop()
    return copying, verifying


def run() -> Iterator[Figure]:
    yield Figure("a release of twelve tables delays the others",
                 max(release_delay() for _ in range(ROUNDS)), "ms", at_most=10_000)
    copying, verifying = map(statistics.median, zip(*(copy_and_verify() for _ in range(ROUNDS))))
    yield Figure(f"copying {ROWS:,} rows", copying, "ms")
    yield Figure("verifying them", verifying, "ms", at_most=copying)
