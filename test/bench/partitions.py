"""What capture adds to DDL on a partitioned table, with few partitions and with many."""
import statistics
from collections.abc import Iterator

from capture import COLUMNS, Etlantic, Plain
from harness import Figure, alternate, expect

FEW = 10
MANY = 10_000


def partitioned(side: Plain, partitions: int) -> Plain:
    side.execute(f"CREATE TABLE events ({COLUMNS}) PARTITION BY RANGE (id)")
    side.partitions = 0
    while side.partitions < partitions:
        batch = min(500, partitions - side.partitions)
        side.execute("BEGIN", *(next_partition(side) for _ in range(batch)), "COMMIT")
    side.execute("VACUUM ANALYZE pg_class, pg_attribute, pg_type, pg_depend", "CHECKPOINT")
    return side


def next_partition(side: Plain) -> str:
    side.partitions += 1
    n = side.partitions
    return f"CREATE TABLE events_{n} PARTITION OF events FOR VALUES FROM ({n}) TO ({n + 1})"


def at_commit(side: Plain, statement: str) -> float:
    """Times only the commit: the server's own work, and its noise, grow with the partitions."""
    side.execute("BEGIN", statement)
    return side.time("COMMIT")


def new_partition(side: Plain) -> float:
    time = at_commit(side, next_partition(side))
    side.execute(f"DROP TABLE events_{side.partitions}")
    return time


def new_column(side: Plain) -> float:
    side.reset()
    return statistics.median(
        at_commit(side, f"ALTER TABLE orders ADD {side.new_column()} integer") for _ in range(3))


def on_root(side: Plain) -> float:
    column = side.new_column()
    return side.time(f"ALTER TABLE events ADD {column} integer DEFAULT 0",
                     f"CREATE INDEX ON events ({column})",
                     f"GRANT SELECT ({column}) ON events TO pg_monitor")


def run() -> Iterator[Figure]:
    for count in (FEW, MANY):
        plain, etlantic = partitioned(Plain(), count), partitioned(Etlantic(), count)
        sides = [plain, etlantic]
        column = alternate(sides, new_column, seconds=3).added(etlantic, plain)
        partition = alternate(sides, new_partition, seconds=5).added(etlantic, plain)
        expect("partitions that etlantic recorded",
               etlantic.value("SELECT count(*) FROM etlantic.partition_log WHERE content > ''"),
               etlantic.partitions)
        title = f"{count:,} partitions"
        yield Figure(f"{title}: added to the commit of an ADD COLUMN elsewhere", column, "us")
        yield Figure(f"{title}: added to the commit of a new partition", partition, "us")
        yield Figure(f"{title}: a new partition's cost over ADD COLUMN's", partition / column, "x",
                     at_most=1)
        rounds = alternate(sides, on_root, seconds=1, warm_up=0, at_least=3)
        yield Figure(f"{title}: added to a column, index and grant on the root",
                     100 * rounds.added(etlantic, plain) / rounds.median(plain), "%")
        for side in sides:
            side.stop()
