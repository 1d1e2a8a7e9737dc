"""The command on 1,000 tables: check --against, the report, and the check of a migration."""
import json
import os
import statistics
import subprocess
import time

from harness import Figure, Server, alternate, expect

TABLES = 1_000
CHANGED = 10
COLUMNS = ("id bigint PRIMARY KEY, name text NOT NULL, total numeric(10,2) DEFAULT 0, day date,"
           " code varchar(20), created timestamptz DEFAULT now(), flag boolean, amount integer,"
           " note text, extra jsonb")


def timed(command, status=0, **options):
    """Run a command, and return how many milliseconds it took."""
    started = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.DEVNULL, **options)
    expect(f"status of {command}", done.returncode, status)
    return (time.perf_counter() - started) * 1000


def diff_without_database(folder):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
    schemas = {
        "avsc": '{"type": "record", "name": "r", "fields": [{"name": "%s", "type": "int"}]}',
        "sql": "CREATE TABLE r (%s int);"}
    for suffix, schema in schemas.items():
        for name in "ab":
            (folder / f"{name}.{suffix}").write_text(schema % name)

    def diff(suffix):
        return timed(["etlantic", "diff", f"a.{suffix}", f"b.{suffix}"], status=1, cwd=folder,
                     env=environment)

    rounds = alternate(list(schemas), diff, seconds=3, warm_up=1, at_least=5)
    for suffix in schemas:
        yield Figure(f"diff of two .{suffix} files with no database", rounds.median(suffix), "ms",
                     at_most=300)


def check_of_migration(server, database):
    other = Server()
    migration = server.folder / "migration.sql"
    migration.write_text("".join(f"ALTER TABLE t{n} ADD added int;\n" for n in range(10)))

    def restore():
        other.execute("DROP DATABASE IF EXISTS restored", "CREATE DATABASE restored")
        return timed(["sh", "-c", 'pg_dump --schema-only "$0" | psql -Xq "$1" 2>&1', database,
                      f"host={other.folder} port=5432 user=postgres dbname=restored"])

    def check():
        return timed(["etlantic", "check", database, "--migration", migration])

    # The second check needs the first, so the two are one side.
    def both_checks():
        server.execute(f"COMMENT ON TABLE t0 IS '{time.time()}'")
        first = check()
        repeats.append(check())
        return first

    repeats = []
    rounds = alternate([restore, both_checks], lambda side: side(), seconds=20, at_least=3)
    restoring = rounds.median(restore)
    yield Figure("pg_dump --schema-only | psql", restoring, "ms")
    yield Figure("check --migration over that", rounds.median(both_checks) / restoring, "x",
                 at_most=1.2)
    yield Figure("the same when the schema is as at the last check",
                 statistics.median(repeats) / restoring, "x", at_most=0.25)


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
    yield from diff_without_database(server.folder)
    yield from check_of_migration(server, database)
