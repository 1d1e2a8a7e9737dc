"""What impact analysis costs as the graph grows, and what a loaded graph adds to capture."""
import json

from capture import Etlantic, PglDdlDeploy, Plain, add_column, compare
from harness import Figure, alternate, expect

AFFECTED = 100
SMALL, LARGE = 1_000, 100_000
CONSUMERS_PER_TABLE = 50
DROP_TOTAL = json.dumps({"subject": "public.orders",
                         "changes": [{"kind": "field_removed", "path": "total"}]})
IMPACT = (f"SELECT count(DISTINCT consumer) FROM etl_schema_impact('{DROP_TOTAL}')"
          " WHERE verdict = 'affected'")


def consumers(count):
    """Ten jobs read the column and nine dashboards read each job; the rest read other tables."""
    for n in range(count):
        if n < AFFECTED // 10:
            reads = {"subject": "public.orders", "fields": ["total"]}
        elif n < AFFECTED:
            reads = f"consumer_{n % (AFFECTED // 10)}"
        else:
            reads = {"subject": f"other.table_{n // CONSUMERS_PER_TABLE}", "fields": ["total"]}
        yield {"name": f"consumer_{n}", "owner": f"team_{n % 20}", "reads": [reads]}


class Graph(Etlantic):
    def __init__(self, count):
        super().__init__()
        load = self.cursor.mogrify("SELECT count(*) FROM etl_lineage_load(%s, 'manual', 'bench')",
                                   [json.dumps({"consumers": list(consumers(count))})])
        self.load_time = self.time(load)
        expect("consumers loaded", self.value("SELECT count(*) FROM etlantic.lineage"), count)
        expect("consumers affected", self.value(IMPACT), AFFECTED)


def run():
    small, large = Graph(SMALL), Graph(LARGE)
    yield Figure(f"load {LARGE:,} consumers", large.load_time / 1000, "ms")

    rounds = alternate([small, large], lambda side: side.time(IMPACT), seconds=3)
    yield Figure(f"impact on {AFFECTED} of {SMALL:,} consumers", rounds.median(small), "us")
    yield Figure(f"impact on {AFFECTED} of {LARGE:,} consumers", rounds.median(large), "us")
    yield Figure("the larger graph's cost over the smaller's",
                 rounds.median(large) / rounds.median(small), "x", at_most=2)

    plain, deploy = Plain(), PglDdlDeploy()
    others = {"pgl_ddl_deploy": deploy, "etlantic with no lineage": Etlantic(),
              f"etlantic with {LARGE:,} consumers": large}
    rounds = yield from compare("ADD COLUMN", add_column, plain, others, seconds=10)
    yield Figure("ADD COLUMN: with that graph, its cost over pgl_ddl_deploy's",
                 rounds.added(large, plain) / rounds.added(deploy, plain), "x", at_most=0.5)
