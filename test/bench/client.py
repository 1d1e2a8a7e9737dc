"""check --against on 1,000 tables, beside pg_dump and apgdiff; and the report on that history."""
import json
import subprocess
import time

from harness import Figure, Server, alternate, expect

TABLES = 1_000
CHANGED = 10
COLUMNS = ("id bigint PRIMARY KEY, name text NOT NULL, total numeric(10,2) DEFAULT 0, day date,"
           " code varchar(20), created timestamptz DEFAULT now(), flag boolean, amount integer,"
           " note text, extra jsonb")


def run():
    server = Server()
    server.execute("CREATE EXTENSION etlantic CASCADE",
                   *(f"CREATE TABLE t{n} ({COLUMNS})" for n in range(TABLES)),
                   "SELECT etl_watch(profile => 'production')",
                   "SELECT etl_schema_approve_window('postgres', '*', '1 hour')", "ANALYZE")
    folder, old, new = (server.folder / name for name in ("schema", "old.sql", "new.sql"))
    database = f"--dbname=host={server.folder} port=5432 user=postgres dbname=postgres"

    def output_of(*command):
        return subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout

    def dump(path):
        # apgdiff cannot read psql's commands.
        lines = output_of("pg_dump", database, "--schema-only", "--schema=public").splitlines()
        path.write_text("\n".join(line for line in lines if not line.startswith("\\")))

    def etlantic():
        changes = output_of("etlantic", "check", database, "--against", folder, "--format=json")
        return len(json.loads(changes))

    def apgdiff():
        dump(new)
        return output_of("apgdiff", old, new).count("DROP COLUMN")

    def milliseconds(compare):
        started = time.perf_counter()
        expect(f"changes that {compare.__name__} found", compare(), CHANGED)
        return (time.perf_counter() - started) * 1000

    output_of("etlantic", "inspect", database, "--all", "--out", folder)
    dump(old)
    server.execute(*(f"ALTER TABLE t{n} DROP note" for n in range(CHANGED)))

    rounds = alternate([etlantic, apgdiff], milliseconds, seconds=10, warm_up=1, at_least=5)
    yield Figure(f"check --against on {TABLES:,} tables", rounds.median(etlantic), "ms")
    yield Figure("pg_dump --schema-only and apgdiff", rounds.median(apgdiff), "ms")
    yield Figure("check --against over pg_dump and apgdiff",
                 rounds.median(etlantic) / rounds.median(apgdiff), "x", at_most=0.2)
    yield Figure(f"the HTML report on {TABLES:,} tables",
                 server.time("SELECT etl_history_report()") / 1000, "ms")
    yield Figure("its size", server.value("SELECT length(etl_history_report())") / 1000, "kB")
