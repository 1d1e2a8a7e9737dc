"""Rounds of the monitor over 1,000 tables on a server without the extension."""
import json
import subprocess
import time

from harness import Figure, Server, alternate, expect

TABLES = 1_000
COLUMNS = ("id bigint PRIMARY KEY, name text NOT NULL, total numeric(10,2) DEFAULT 0, day date,"
           " code varchar(20), created timestamptz DEFAULT now(), flag boolean, amount integer,"
           " note text, extra jsonb")


def connection(server):
    return f"host={server.folder} port=5432 user=postgres dbname=postgres"


def milliseconds(work):
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


def run():
    source, history = Server(), Server()
    source.execute(*(f"CREATE TABLE t{n} ({COLUMNS})" for n in range(TABLES)), "ANALYZE")
    history.execute("CREATE EXTENSION etlantic CASCADE", "SELECT etl_watch()")

    def monitor(changes):
        output = subprocess.check_output(["etlantic", "monitor", "-d", connection(history), "-f",
                                          "json", "--source", connection(source), "public.t*"])
        expect("changes of a round", len(json.loads(output)["changes"]), changes)

    def unchanged():
        monitor(0)

    def pg_dump():
        subprocess.run(["pg_dump", "--schema-only", connection(source)],
                       stdout=subprocess.DEVNULL, check=True)

    monitor(TABLES)
    rounds = alternate([unchanged, pg_dump], milliseconds, seconds=8, warm_up=1, at_least=5)
    yield Figure(f"a round over {TABLES:,} unchanged remote tables", rounds.median(unchanged), "ms")
    yield Figure("pg_dump --schema-only", rounds.median(pg_dump), "ms")
    yield Figure("the round over pg_dump", rounds.median(unchanged) / rounds.median(pg_dump), "x",
                 at_most=0.5)
    source.execute("ALTER TABLE t0 ADD added int")
    yield Figure("a round after one table has changed", milliseconds(lambda: monitor(1)), "ms")
