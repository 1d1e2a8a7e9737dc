"""A plan between two databases, beside pg-delta's, and its growth with the number of tables."""
import os
import shutil
import subprocess
import tempfile
import time
import urllib.parse

from harness import Figure, Server, alternate, expect

TABLES = 1_000
PG_DELTA = "@supabase/pg-delta@1.0.0-alpha.34"

# In the second database, every tenth table has another column and another index.
SCHEMA = """DO $$ BEGIN FOR n IN 1..{tables} LOOP
    EXECUTE format('CREATE TABLE t%s (id bigint PRIMARY KEY, name text NOT NULL,
                        total numeric(12,2) DEFAULT 0 CHECK (total >= 0), day date, note text);
                    CREATE INDEX ON t%1$s (day)', n);
    IF {changed} AND n % 10 = 0 THEN
        EXECUTE format('ALTER TABLE t%s ADD extra int; CREATE INDEX ON t%1$s (name)', n);
    END IF;
    IF n % 200 = 0 THEN COMMIT; END IF;
END LOOP; END $$"""


def databases(server, tables):
    """Makes the two databases, and gives their URIs."""
    uris = []
    for changed in (False, True):
        name = f"plan_{tables}_{int(changed)}"
        server.execute(f"CREATE DATABASE {name}")
        connection = server.connect(database=name)
        connection.cursor().execute("CREATE EXTENSION etlantic CASCADE")
        connection.cursor().execute(SCHEMA.format(tables=tables, changed=changed))
        socket = urllib.parse.quote(connection.info.host, safe="")
        uris.append(f"postgresql://postgres@{socket}:{connection.info.port}/{name}")
        connection.close()
    return uris


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def milliseconds(work):
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def planner(server, tables):
    source, target = databases(server, tables)

    def work():
        script = output_of("etlantic", "plan", "--from", source, "--to", target)
        expect("added columns", script.count("ADD COLUMN"), tables // 10)
    return work, source, target


def run():
    server = Server()
    few, source, target = planner(server, TABLES)
    many, _, _ = planner(server, 10 * TABLES)
    rounds = alternate([few, many], milliseconds, seconds=10, warm_up=1, at_least=3)
    yield Figure(f"plan between databases of {TABLES:,} tables", rounds.median(few), "ms")
    yield Figure("ten times the tables", rounds.median(many) / rounds.median(few), "x", at_most=12)
    if shutil.which("npm") is None:
        return
    with tempfile.TemporaryDirectory() as folder:
        output_of("npm", "install", "--prefix", folder, "--cache", f"{folder}/cache", PG_DELTA)

        def pg_delta():
            plan = output_of(os.path.join(folder, "node_modules/.bin/pgdelta"), "plan",
                             "--source", source, "--desired", target)
            expect("pg-delta adds the columns", plan.count("ADD COLUMN") >= TABLES // 10, True)

        rounds = alternate([few, pg_delta], milliseconds, seconds=10, warm_up=1, at_least=3)
    yield Figure("pg-delta", rounds.median(pg_delta), "ms")
    yield Figure("share of pg-delta's time", rounds.median(few) / rounds.median(pg_delta), "x",
                 at_most=0.2)
