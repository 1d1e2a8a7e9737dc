"""Databases that use every feature, and are small in all but one dimension."""
import json
import os
from dataclasses import dataclass, replace

from harness import Server, expect

SCALE = int(os.environ.get("SCALE", "1"))
VERSIONED_TABLES = 50


@dataclass(frozen=True)
class Size:
    """The first four count what is beside the subjects that calls name; the rest is in them."""
    tables: int = 10
    versions: int = 0
    functions: int = 0
    rules: int = 1
    history: int = 1
    open_versions: int = 1
    columns: int = 0
    depth: int = 0
    constraints: int = 0
    partitions: int = 0
    consumers: int = 2


USUAL = {"tables": 200 * SCALE, "versions": 1_000 * SCALE, "functions": 500 * SCALE, "rules": 20,
         "history": 100, "open_versions": 100, "columns": 159, "depth": 10, "constraints": 50,
         "partitions": 100, "consumers": 100}


def sizes(dimension: str) -> list[Size]:
    return [replace(Size(), **{dimension: USUAL[dimension] * times}) for times in (1, 10)]


def batches(statements: list[str]) -> list[str]:
    """Transactions that are too small to run out of locks."""
    return [";".join(statements[n:n + 100]) for n in range(0, len(statements), 100)]


def subject_statements(size: Size) -> list[str]:
    """`orders` has a contract and consumers, `items` a sink, and `bare` neither."""
    types = ("integer", "text", "numeric(12,2) DEFAULT 0", "timestamptz", "varchar(40) NOT NULL")
    columns = ["id bigint PRIMARY KEY", "total numeric(10,2)", "state int DEFAULT 0",
               "note varchar(1)", "spare int"]
    columns += [f"c{n} {types[n % len(types)]}" for n in range(size.columns)]
    statements = [f"CREATE TYPE level_{n} AS (a int, b text, c date"
                  + (f", deeper level_{n - 1})" if n else ")") for n in range(size.depth)]
    if size.depth:
        columns.append(f"nested level_{size.depth - 1}")
    checks = [f"CHECK (total <> {n})" for n in range(size.constraints)]
    for table in "orders", "items", "bare":
        partitions = size.partitions if table != "items" else 0
        statements.append(f"CREATE TABLE {table} ({', '.join(columns + checks)})"
                          + (" PARTITION BY LIST (id)" if partitions else ""))
        statements += [f"CREATE TABLE {table}_{n} PARTITION OF {table} FOR VALUES IN ({n})"
                       for n in range(partitions)]
        statements += [f"CREATE UNIQUE INDEX ON {table} (id) WHERE total > {n}"
                       for n in range(size.constraints)]
    shown = ", ".join(column.split()[0] for column in columns if not column.startswith("note"))
    statements.append(f"CREATE VIEW totals AS SELECT {shown} FROM orders")
    return statements + [f"CREATE VIEW reader_{n} AS SELECT id, total, state FROM totals"
                         for n in range(size.consumers)]


def consumers_of(subjects: list[str]) -> str:
    return json.dumps({"consumers": [
        {"name": f"job {n}", "reads": [{"subject": subject, "fields": ["total", "state"]}]}
        for n, subject in enumerate(subjects)]})


class Database(Server):
    """`app` owns the tables and has a window, and `assistant` reads masked."""

    def __init__(self, size: Size) -> None:
        super().__init__("max_locks_per_transaction = 2048", "shared_buffers = 256MB",
                         "max_parallel_workers_per_gather = 0")
        self.execute("CREATE EXTENSION etlantic CASCADE", "CREATE DATABASE hub",
                     "CREATE ROLE app LOGIN", "CREATE ROLE assistant LOGIN",
                     "GRANT CREATE ON DATABASE postgres TO app",
                     "GRANT ALL ON SCHEMA public TO app",
                     "SELECT etl_watch(profile => 'production')",
                     "SELECT etl_grant('assistant', 'redacted')",
                     "SELECT etl_classify('*', 'state'), etl_classify('other.t1')",
                     "SELECT etl_schema_approve_window('app', '*', '1 day')")
        self.sessions = {}
        self.as_owner("CREATE SCHEMA other", "CREATE SCHEMA dw", *batches(subject_statements(size)))
        self.add_rules(size.rules)
        self.add_other_tables(size.tables)
        self.as_owner(*batches([
            f"CREATE FUNCTION other.f{n}(wanted bigint) RETURNS numeric LANGUAGE plpgsql AS $$"
            f" DECLARE result_{n} numeric; BEGIN /* Adds up one customer's rows. */"
            + f" SELECT sum(total) INTO STRICT result_{n} FROM other.t0 WHERE id = wanted;" * 8
            + f" RETURN result_{n}; END $$" for n in range(size.functions)]))
        self.add_history(size)
        self.add_other_versions(size.versions)
        self.add_inputs(size)
        self.add_hub()
        self.execute("VACUUM ANALYZE")

    def session(self, role: str, database: str = "postgres"):
        if (role, database) not in self.sessions:
            self.sessions[role, database] = self.connect(role, database).cursor()
        return self.sessions[role, database]

    def as_owner(self, *statements: str) -> None:
        for statement in statements:
            self.session("app").execute(statement)

    def refuse(self, statement: str) -> None:
        """Only `app` has a window."""
        try:
            self.execute(statement)
        except self.connection.Error as error:
            expect("SQLSTATE", error.pgcode, "YE001")
        else:
            raise AssertionError(f"not refused: {statement}")

    def add_rules(self, count: int) -> None:
        policy = self.value("SELECT etl_policy('production')")
        policy["rules"][:0] = [{"subject": f"tenant_{n}.*", "action": "warn"} for n in range(count)]
        self.value("SELECT etl_policy_set('production', %s)", json.dumps(policy))
        for n in range(count):
            self.execute(f"CREATE ROLE tenant_{n}",
                         f"SELECT etl_grant('tenant_{n}', 'read', 'tenant_{n}.*'),"
                         f" etl_classify('tenant_{n}.*', 'secret_{n}')")

    def add_other_tables(self, count: int) -> None:
        """Each has a consumer, refusals and drift; a tenth have the rest."""
        tables = [f"other.t{n}" for n in range(count)]
        self.as_owner("CREATE TYPE other.kind AS ENUM ('k')", *batches(
            [f"CREATE TABLE {table}"
             f" (id bigint, kind other.kind, total numeric, state int, c{n} date)"
             for n, table in enumerate(tables)]))
        self.value("SELECT count(*) FROM etl_lineage_load(%s, 'manual', 'other')",
                   consumers_of(tables))
        for table in tables[::10]:
            self.as_owner(f"CREATE VIEW {table}_v1 AS SELECT * FROM {table}")
            self.execute(f"SELECT etl_contract_register(etl_contract_export('{table}'))",
                         f"SELECT etl_sink_add('{table}', '{table}_copy'),"
                         f" etl_adapter_register('{table}', '{table}_v1'),"
                         f" etl_schema_approve(md5('{table}')),"
                         f" etl_schema_record('kafka://{table}', etl_schema('{table}'))")
        for label in "a", "b":
            self.refuse(f"ALTER TYPE other.kind RENAME VALUE 'k' TO '{label}'")
        self.as_owner("ALTER TYPE other.kind ADD VALUE 'l'")
        self.execute("CALL etl_sink_sync()",
                     *batches([f"SELECT etl_schema_acknowledge('{table}')"
                               for table in tables[::2]]))

    def add_other_versions(self, count: int) -> None:
        """Each change of the enum gives each table a version, with its impact and notification.

        They are the newest versions, and a fifth of them are reviewed.
        """
        if count == 0:
            return
        tables = [f"other.old_{n}" for n in range(VERSIONED_TABLES)]
        self.as_owner("CREATE TYPE other.phase AS ENUM ('p0')", *(
            f"CREATE TABLE {table} (id bigint, state other.phase, total numeric)"
            for table in tables))
        self.value("SELECT count(*) FROM etl_lineage_load(%s, 'manual', 'old')",
                   consumers_of(tables))
        self.as_owner(*(f"ALTER TYPE other.phase RENAME VALUE 'p{n}' TO 'p{n + 1}'"
                        for n in range(count // VERSIONED_TABLES)))
        self.execute("SELECT count(etl_schema_acknowledge(subject || '@' || version, 'resolved'))"
                     " FROM etlantic.history WHERE subject ^@ 'other.old_1'")

    def add_history(self, size: Size) -> None:
        """Leaves `orders` with open drift from its contract, and the sink of `items` paused."""
        change = ";".join(f"ALTER TABLE {table} ALTER state SET DEFAULT {{0}}"
                          for table in ("orders", "items", "bare"))
        record = ("SELECT etl_schema_record('kafka://orders', etl_schema('orders'))")
        self.execute("SELECT etl_contract_register(etl_contract_export('orders'))",
                     "SELECT etl_sink_add('items', 'dw.items')")
        for n in range(size.history):
            self.as_owner(change.format(n + 1))
            self.execute(record, "CALL etl_sink_sync()", "SELECT etl_schema_acknowledge(name)"
                         " FROM unnest('{orders,items,bare,kafka://orders}'::text[]) name")
        for n in range(size.open_versions):
            self.as_owner(change.format(-n - 1))
            self.execute(record)
        self.as_owner("ALTER TABLE orders RENAME spare TO renamed",
                      "ALTER TABLE items RENAME spare TO renamed")
        self.refuse("ALTER TABLE orders DROP note")
        self.execute("CALL etl_sink_sync()")

    def add_inputs(self, size: Size) -> None:
        """The arguments of calls: one row in `given`, and files."""
        lineage = consumers_of(["public.orders"] * size.consumers)
        self.value("SELECT count(*) FROM etl_lineage_load(%s, 'manual', 'jobs')", lineage)
        self.cursor.execute("""
            CREATE TABLE given AS
            SELECT etl_schema('orders@1') AS old, etl_schema('orders') AS new, %s AS lineage,
                   etl_schema_diff('orders', 'other.t0') AS most_removed,
                   etl_schema_diff('orders@previous', 'orders') AS one_renamed,
                   etl_contract_export('orders@1') AS contract, array_agg(file) AS files,
                   array_agg(convert_to(document, 'UTF8')) AS documents
            FROM etl_schema_snapshot();
            GRANT SELECT ON given TO PUBLIC""", [lineage])
        (self.folder / "contract.yaml").write_text(self.value("SELECT contract FROM given"))
        changes = [f"ALTER TABLE bare ALTER c{n} SET DEFAULT NULL;"
                   for n in range(2, size.columns, 5)]
        (self.folder / "migration.sql").write_text(
            "\n".join(["ALTER TABLE orders DROP note;", *changes]))

    def add_hub(self) -> None:
        """The hub has all of the history, and its first bundle in `sent`."""
        hub = self.session("postgres", "hub")
        token = self.value("SELECT etl_origin_create('shop')")
        hub.execute("CREATE EXTENSION etlantic CASCADE;"
                    "SELECT etl_grant('app', 'read', 'origin://*');"
                    "SELECT etl_origin_add(%s)", [token])
        position, more = None, True
        while more:
            self.cursor.execute("SELECT * FROM etl_history_export(%s)", [position])
            bundle, position, _, more = self.cursor.fetchone()
            hub.execute("CREATE TABLE IF NOT EXISTS sent AS SELECT %s AS token, %s AS bundle",
                        [token, bundle])
            hub.execute("SELECT etl_history_import(%s)", [bundle])
        hub.execute("VACUUM ANALYZE")
        self.cursor.execute("CREATE TABLE exported AS SELECT %s AS position", [position])
