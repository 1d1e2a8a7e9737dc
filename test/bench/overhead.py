"""What watching costs work that changes no subject, and a connection's first DDL."""
import re
import statistics
import subprocess
import time

from capture import Etlantic, PglDdlDeploy, Plain
from harness import Figure, alternate

SERVERS = 4


class Preloaded(Etlantic):
    """The worst case for other work: every connection has the library's hooks."""
    settings = ("shared_preload_libraries = 'etlantic'",)


def pgbench(side, *arguments):
    return subprocess.run(["pgbench", "-h", side.folder, "-p", "5432", "-U", "postgres",
                           *arguments, "postgres"],
                          check=True, capture_output=True, text=True).stdout


def transaction(side):
    report = pgbench(side, "--no-vacuum", "--transactions=200", "--random-seed=1")
    return 1e6 / float(re.search(r"tps = ([\d.]+)", report)[1])


def temporary_table(side):
    # Otherwise the dead rows of earlier rounds decide the time.
    side.execute("VACUUM pg_class, pg_attribute, pg_type, pg_depend, pg_index")
    times = []
    for _ in range(9):
        times.append(side.time("CREATE TEMP TABLE scrap (id bigint, label text, at timestamptz)"))
        side.execute("DROP TABLE scrap")
    return statistics.median(times)


def first_ddl(side):
    column = side.new_column()
    connection = side.connect()
    started = time.perf_counter_ns()
    connection.cursor().execute(f"ALTER TABLE orders ADD COLUMN {column} integer")
    elapsed = (time.perf_counter_ns() - started) / 1000
    connection.close()
    side.reset()
    return elapsed


def other_work():
    """Two servers of one kind can differ by more than the targets, so each side has several."""
    plain, noise, preloaded = ([kind() for _ in range(SERVERS)]
                               for kind in (Plain, Plain, Preloaded))
    servers = plain + noise + preloaded
    for side in servers:
        pgbench(side, "--initialize", "--quiet")
    for title, workload, limit in (("pgbench", transaction, 2),
                                   ("temporary table", temporary_table, 5)):
        rounds = alternate(servers, workload, seconds=30)
        usual = statistics.mean(map(rounds.median, plain))
        yield Figure(f"{title}: plain PostgreSQL", usual, "us")
        for name, sides, target in (("other plain servers", noise, None),
                                    ("etlantic", preloaded, limit)):
            added = statistics.mean(map(rounds.added, sides, plain))
            yield Figure(f"{title}: added by {name}", 100 * added / usual, "%", target)
    for side in servers:
        side.stop()


def run():
    yield from other_work()
    plain, deploy, etlantic = Plain(), PglDdlDeploy(), Etlantic()
    rounds = alternate([plain, deploy, etlantic], first_ddl, seconds=10)
    etlantic.check()
    yield Figure("first DDL of a connection: plain PostgreSQL", rounds.median(plain), "us")
    yield Figure("first DDL: added by pgl_ddl_deploy", rounds.added(deploy, plain), "us")
    yield Figure("first DDL: etlantic's cost over pgl_ddl_deploy's",
                 rounds.added(etlantic, plain) / rounds.added(deploy, plain), "x", at_most=1)
