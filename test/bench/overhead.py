"""What watching costs work that changes no subject, and a connection's first DDL."""
import re
import statistics
import subprocess
import time

from capture import Etlantic, PglDdlDeploy, Plain
from harness import Figure, alternate


class Preloaded(Etlantic):
    """The worst case for other work: every connection has the library's hooks."""
    settings = ("shared_preload_libraries = 'etlantic'",)


def pgbench(side, *arguments):
    return subprocess.run(["pgbench", "-h", side.folder, "-p", "5432", "-U", "postgres",
                           *arguments, "postgres"],
                          check=True, capture_output=True, text=True).stdout


def transaction(side):
    return 1e6 / float(re.search(r"tps = ([\d.]+)", pgbench(side, "-n", "-t", "200"))[1])


def temporary_table(side):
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


def run():
    plain, preloaded = Plain(), Preloaded()
    for side in plain, preloaded:
        pgbench(side, "--initialize", "--quiet")
    for title, workload, limit in (("pgbench", transaction, 2),
                                   ("temporary table", temporary_table, 5)):
        rounds = alternate([plain, preloaded], workload, seconds=10)
        yield Figure(f"{title}: plain PostgreSQL", rounds.median(plain), "us")
        yield Figure(f"{title}: added by etlantic",
                     100 * rounds.added(preloaded, plain) / rounds.median(plain), "%", limit)

    plain, deploy, etlantic = Plain(), PglDdlDeploy(), Etlantic()
    rounds = alternate([plain, deploy, etlantic], first_ddl, seconds=10)
    etlantic.check()
    yield Figure("first DDL of a connection: plain PostgreSQL", rounds.median(plain), "us")
    yield Figure("first DDL: added by pgl_ddl_deploy", rounds.added(deploy, plain), "us")
    yield Figure("first DDL: etlantic's cost over pgl_ddl_deploy's",
                 rounds.added(etlantic, plain) / rounds.added(deploy, plain), "x", at_most=1)
