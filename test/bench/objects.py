"""What capture adds to a GRANT and to a replaced function, beside what it adds to ADD COLUMN."""
import statistics

from capture import Etlantic, Plain, add_column
from harness import Figure, alternate, expect

FEW_FUNCTIONS = 10
MANY_FUNCTIONS = 10_000
ENUM_TABLES = 500
ENUM_LABELS = 200

FUNCTION = """CREATE OR REPLACE FUNCTION fee(amount numeric, country text DEFAULT 'DE')
              RETURNS numeric LANGUAGE plpgsql STABLE AS 'BEGIN RETURN amount * {}; END'"""


def with_functions(kind, count):
    """A side that has so many functions, one of which is fee."""
    class Side(kind):
        grants = 0
        bodies = 0

        def set_up(self):
            self.execute("CREATE ROLE reader", FUNCTION.format(0), f"""
                DO $$ BEGIN
                    FOR n IN 2..{count} LOOP
                        EXECUTE format('CREATE FUNCTION other_%s(integer) RETURNS integer
                                        RETURN $1 + %1$s', n);
                        IF n % 500 = 0 THEN COMMIT; END IF;
                    END LOOP;
                END $$""", "VACUUM ANALYZE pg_proc")
            super().set_up()
    return Side()


def grant(side):
    side.reset()
    times = []
    for _ in range(5):
        side.grants += 1
        times.append(side.time("GRANT SELECT ON orders TO reader"))
        side.execute("REVOKE SELECT ON orders FROM reader")
    return statistics.median(times)


def replace_function(side):
    times = []
    for _ in range(5):
        side.bodies += 1
        times.append(side.time(FUNCTION.format(side.bodies)))
    return statistics.median(times)


def recorded(side, kind):
    return side.value("SELECT count(*) FROM etlantic.changes WHERE kind = %s", kind)


def costs(functions):
    etlantic, plain = with_functions(Etlantic, functions), with_functions(Plain, functions)
    works = {"ADD COLUMN": add_column, "GRANT": grant, "a replaced function": replace_function}

    # All three are in each round, so that they meet the same load.
    sides = [(side, work) for side in (etlantic, plain) for work in works.values()]
    rounds = alternate(sides, lambda pair: pair[1](pair[0]), seconds=12)
    etlantic.check()
    expect("recorded grants", recorded(etlantic, "privilege_granted"), etlantic.grants)
    expect("recorded bodies", recorded(etlantic, "definition_changed"), etlantic.bodies)

    added = {name: rounds.added((etlantic, work), (plain, work)) for name, work in works.items()}
    for name, cost in added.items():
        yield Figure(f"{name}, among {functions:,} functions: added by etlantic", cost, "us")
        if name != "ADD COLUMN":
            yield Figure(f"{name}, among {functions:,} functions: over what ADD COLUMN adds",
                         cost / added["ADD COLUMN"], "x", at_most=1)


def bytes_per_label():
    side = Etlantic()
    size = """SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
              WHERE relnamespace = 'etlantic'::regnamespace AND relkind = 'r'"""
    labels = ", ".join(f"'region_{n:03}'" for n in range(ENUM_LABELS))
    side.execute(f"CREATE TYPE region AS ENUM ({labels})",
                 *(f"CREATE TABLE sales_{n} (id_{n} bigint, region region)"
                   for n in range(ENUM_TABLES)))
    before = side.value(size)
    side.execute("ALTER TYPE region ADD VALUE 'elsewhere'")
    expect("tables that recorded the label", recorded(side, "enum_changed"), ENUM_TABLES)
    return (side.value(size) - before) / ENUM_TABLES


def run():
    yield from costs(FEW_FUNCTIONS)
    yield from costs(MANY_FUNCTIONS)
    yield Figure(f"a new label of an enum of {ENUM_LABELS}: size for each table that uses it",
                 bytes_per_label(), "bytes")
