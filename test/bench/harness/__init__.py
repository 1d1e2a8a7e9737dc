"""What benchmarks are made of: servers, alternating rounds and figures."""
import os
import random
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psycopg2

# Background work would land on whichever side happens to be measured at the time.
QUIET_SETTINGS = ("autovacuum = off", "checkpoint_timeout = 1h", "max_wal_size = 10GB")
CPUS = os.sched_getaffinity(0)


@dataclass
class Figure:
    """One row of the report. Its target, if it has one, is an upper limit."""
    name: str
    value: float
    unit: str
    at_most: float | None = None


class Server:
    """A throw-away server and one superuser connection to it, in autocommit mode."""
    running = []

    def __init__(self, *settings):
        self.folder = Path(tempfile.mkdtemp()) / "s"
        self.log = self.folder / "server.log"
        subprocess.run(["test/scripts/start-server", self.folder, *QUIET_SETTINGS, *settings],
                       check=True)
        self.connection = self.connect()
        self.cursor = self.connection.cursor()
        Server.running.append(self)

    def connect(self, role="postgres", database="postgres"):
        connection = psycopg2.connect(host=str(self.folder), port=5432, user=role, dbname=database,
                                      options="-c client_min_messages=error")
        connection.autocommit = True
        # See alternate().
        os.sched_setaffinity(connection.get_backend_pid(), {max(CPUS)})
        return connection

    def execute(self, *statements):
        for statement in statements:
            self.cursor.execute(statement)

    def value(self, query, *parameters):
        self.cursor.execute(query, parameters or None)
        return self.cursor.fetchone()[0]

    def time(self, *statements):
        """Microseconds that the statements take, sent one by one."""
        started = time.perf_counter_ns()
        self.execute(*statements)
        return (time.perf_counter_ns() - started) / 1000

    def stop(self):
        self.connection.close()
        subprocess.run(["pg_ctl", "stop", "--silent", "--mode=immediate", "-D",
                        self.folder / "data"], check=True)
        Server.running.remove(self)


class Rounds:
    """Each side's result in each round."""

    def __init__(self, results):
        self.results = results

    def median(self, side):
        return statistics.median(self.results[side])

    def added(self, side, baseline):
        """The median difference within a round, which cancels what slows a whole round."""
        pairs = zip(self.results[side], self.results[baseline])
        return statistics.median(ours - theirs for ours, theirs in pairs)


def alternate(sides, measure, seconds, warm_up=3, at_least=10):
    """Calls measure(side) for every side in each round, in shuffled order, for about so long."""
    results = {side: [] for side in sides}
    order = list(sides)
    shuffler = random.Random(1)
    deadline = time.monotonic() + seconds
    # With client and backend on one core, no time goes on waking another, which varies a lot.
    os.sched_setaffinity(0, {max(CPUS)})
    while time.monotonic() < deadline or len(results[order[0]]) < warm_up + at_least:
        shuffler.shuffle(order)
        for side in order:
            results[side].append(measure(side))
    os.sched_setaffinity(0, CPUS)
    return Rounds({side: values[warm_up:] for side, values in results.items()})


def expect(what, actual, expected):
    """Stops a benchmark that did not measure what it claims to."""
    if actual != expected:
        raise AssertionError(f"{what}: expected {expected}, found {actual}")
