"""Replicated sinks beside a plain subscription, and how soon a sink follows or pauses."""
import statistics
import time
from collections.abc import Iterator

from harness import Figure, Server, expect

ROWS = 100_000
ROUNDS = 7
TABLE = "CREATE TABLE t (id bigint PRIMARY KEY, a int, b text, c timestamptz)"


def wait_for(server: Server, query: str) -> float:
    """Milliseconds until the query gives true."""
    started = time.perf_counter()
    while not server.value(query):
        expect("an answer within two minutes", time.perf_counter() - started < 120, True)
        time.sleep(0.005)
    return (time.perf_counter() - started) * 1000


def pair(options: str | None) -> tuple[Server, Server]:
    """Without options, it is a plain subscription."""
    extension = options is not None
    source = Server()
    destination = Server(*(["shared_preload_libraries = etlantic"] if extension else []))
    conninfo = f"host={source.folder} port=5432 user=postgres dbname=postgres"
    source.execute(TABLE)
    if extension:
        for server in (source, destination):
            server.execute("CREATE EXTENSION etlantic CASCADE", "SELECT etl_watch()")
        source.execute("SELECT etl_sink_publish('p', '{public.*}')")
        destination.execute(f"SELECT etl_sink_subscribe('p', '{conninfo}', '{options}')",
                            "CALL etl_sink_sync()")
    else:
        source.execute("CREATE PUBLICATION p FOR TABLE t")
        destination.execute(TABLE, f"CREATE SUBSCRIPTION p CONNECTION '{conninfo}' PUBLICATION p")
    deliver(source, destination, 0, 1)
    return source, destination


def deliver(source: Server, destination: Server, first: int, count: int) -> float:
    """Milliseconds from the commit of some rows until the last has arrived."""
    last = first + count - 1
    source.execute("INSERT INTO t (id, a, b, c) SELECT n, n, md5(n::text), now() "
                   f"FROM generate_series({first}, {last}) n")
    return wait_for(destination, f"SELECT EXISTS (SELECT FROM t WHERE id = {last})")


def run() -> Iterator[Figure]:
    plain, ours = pair(None), pair("{}")
    mapped = pair('{"exclude": ["a"], "rename": {"b": "d"}}')
    sides = [plain, ours, mapped]
    times: dict[tuple[Server, Server], list[float]] = {side: [] for side in sides}
    for number in range(ROUNDS):
        for side in sides[number % 3:] + sides[:number % 3]:
            times[side].append(deliver(*side, 1 + number * ROWS, ROWS))
    for _, destination in sides:
        expect("rows delivered", destination.value("SELECT count(*) FROM t"), 1 + ROUNDS * ROWS)
    rates = {side: ROWS * 1000 / statistics.median(values) for side, values in times.items()}
    yield Figure("a plain subscription", rates[plain], "rows/s")
    yield Figure("a replicated sink", rates[ours], "rows/s")
    yield Figure("slower than plain", 100 * (1 - rates[ours] / rates[plain]), "%", at_most=10)
    yield Figure("with exclude and rename", 100 * (1 - rates[mapped] / rates[plain]), "%",
                 at_most=10)

    source, destination = ours
    waits = []
    for number in range(ROUNDS):
        source.execute(f"ALTER TABLE t ADD n{number} int")
        waits.append(wait_for(destination, "SELECT EXISTS (SELECT FROM pg_attribute WHERE "
                              f"attrelid = 't'::regclass AND attname = 'n{number}')"))
    yield Figure("a new column reaches the sink", statistics.median(waits), "ms", at_most=60_000)

    source.execute("ALTER TABLE t DROP a")
    yield Figure("a dropped column pauses the sink",
                 wait_for(destination, "SELECT status = 'paused' FROM etlantic.sinks"), "ms",
                 at_most=10_000)
