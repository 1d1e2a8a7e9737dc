"""The monitor, the diff, the views and verification, on short and long histories."""
import subprocess
import time

from capture import COLUMNS, Etlantic, Plain, add_column
from harness import Figure, alternate, expect

SHORT, LONG = 10_000, 1_000_000
VERSIONS_EACH = 100


def ratio(title, ours, theirs, at_most, seconds=4, at_least=5):
    """Times two functions in turn. `theirs` is a name and a function."""
    name, other = theirs
    rounds = alternate([ours, other], lambda work: work(), seconds, warm_up=1, at_least=at_least)
    yield Figure(f"{title}", rounds.median(ours) / 1000, "ms")
    yield Figure(f"{title}: over {name}", rounds.median(ours) / rounds.median(other), "x", at_most)


def command(side, *arguments):
    def work():
        started = time.perf_counter_ns()
        subprocess.run([*arguments, "-h", side.folder, "-p", "5432", "-U", "postgres"], check=True,
                       stdout=subprocess.DEVNULL)
        return (time.perf_counter_ns() - started) / 1000
    return work


def query(side, statement, role="postgres"):
    def work():
        side.execute(f"SET ROLE {role}")
        elapsed = side.time(statement)
        side.execute("RESET ROLE")
        return elapsed
    return work


def monitor():
    side = Etlantic()
    side.execute(*(f"CREATE TABLE orders_{n} ({COLUMNS})" for n in range(990)), "ANALYZE")
    yield from ratio("monitor on 1,000 tables",
                     command(side, "psql", "-Xc", "SELECT * FROM etl_schema_monitor()"),
                     ("pg_dump --schema-only", command(side, "pg_dump", "--schema-only")), 0.25)
    side.stop()


def diff():
    side = Etlantic()
    side.execute("""CREATE TABLE pairs (n int, a schema_observation, b schema_observation,
                                        x jsonb, y jsonb)""")
    for n in 200, 1500:
        types = ("integer", "text", "numeric(12,2)", "timestamptz", "varchar(40)")
        columns = ", ".join(f"column_{i} {types[i % len(types)]}" for i in range(n))
        side.execute(f"CREATE TABLE wide_{n} ({columns})",
                     f"""ALTER TABLE wide_{n}
                         DROP column_7, ADD extra date, ALTER column_100 TYPE bigint""",
                     f"""INSERT INTO pairs SELECT {n}, a, b,
                             (SELECT jsonb_agg(f) FROM etl_schema_fields(a) f),
                             (SELECT jsonb_agg(f) FROM etl_schema_fields(b) f)
                         FROM etl_schema('wide_{n}@1') a, etl_schema('wide_{n}@2') b""")
    fields = "(path text, logical_type text, nullable boolean, default_value text)"
    join = f"""SELECT count(*) FROM jsonb_to_recordset(x) o {fields}
               FULL JOIN jsonb_to_recordset(y) c {fields} USING (path)
               WHERE o IS DISTINCT FROM c"""
    repeated = "FROM (SELECT * FROM pairs, generate_series(1, 100) WHERE n = {} OFFSET 0) p"
    ours = "SELECT count(etl_schema_diff(a, b)) " + repeated
    expect("changes", side.value(f"SELECT ({join}) FROM pairs WHERE n = 200"), 3)
    theirs = f"SELECT sum(({join})) " + repeated
    yield from ratio("100 diffs of 200 fields", query(side, ours.format(200)),
                     ("a join in jsonb", query(side, theirs.format(200))), 0.05)
    yield from ratio("100 diffs of 1,500 fields", query(side, ours.format(1500)),
                     ("200 fields", query(side, ours.format(200))), 9)
    side.stop()


def with_history(versions):
    """Two tenants own the tables, and each change of their enum gives each table a version."""
    side = Etlantic()
    side.execute("CREATE ROLE tenant_0", "CREATE ROLE tenant_1", "CREATE TYPE phase AS ENUM ('p1')")
    for n in range(versions // VERSIONS_EACH):
        side.execute(f"CREATE TABLE t{n} (id bigint, phase phase, label text, value_{n} numeric);"
                     f"ALTER TABLE t{n} OWNER TO tenant_{n % 2}")
    # Without a notification for each version, the history is built sooner.
    side.execute("SELECT etl_watch(profile => 'development')")
    for n in range(1, VERSIONS_EACH):
        side.execute(f"ALTER TYPE phase RENAME VALUE 'p{n}' TO 'p{n + 1}'")
    side.watch()
    side.execute("VACUUM ANALYZE", "CHECKPOINT")
    recorded = side.value("SELECT count(*) FROM etlantic.history WHERE owner <> 'postgres'")
    expect("versions", recorded, versions)
    return side


def history():
    short, long = with_history(SHORT), with_history(LONG)
    for view in "subjects", "history", "changes", "fields":
        one = f"SELECT * FROM etlantic.{view} WHERE subject = 'public.t42'"
        yield from ratio(f"one subject's {view} at {LONG:,} versions", query(long, one, "tenant_0"),
                         (f"{SHORT:,}", query(short, one, "tenant_0")), 2, seconds=1)

    totals = "SELECT kind, impact, count(*) FROM etlantic.changes GROUP BY 1, 2"
    yield from ratio("a tenant's aggregate over changes", query(long, totals, "tenant_0"),
                     ("a superuser's", query(long, totals)), 2, at_least=2)

    # The key of the baseline is as long as ours, and its message is the row as text.
    hmac = "SELECT count(hmac(v::text, repeat('k', 32), 'sha256')) FROM etlantic.version_log v"
    long.execute("CREATE EXTENSION IF NOT EXISTS pgcrypto")
    long.execute("SET max_parallel_workers_per_gather = 0")
    yield from ratio(f"verifying {LONG:,} versions",
                     query(long, "SELECT * FROM etl_history_verify()"),
                     ("hmac() in SQL", query(long, hmac)), 1, at_least=2)

    plain = Plain()
    rounds = alternate([plain, short, long], add_column, seconds=8)
    yield Figure(f"capture at {LONG:,} versions over that at {SHORT:,}",
                 rounds.added(long, plain) / rounds.added(short, plain), "x", at_most=1.1)


def run():
    yield from monitor()
    yield from diff()
    yield from history()
