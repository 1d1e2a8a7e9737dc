"""What capture adds to DDL, beside plain PostgreSQL, pgaudit and pgl_ddl_deploy."""
import json
import re
import statistics
import subprocess

from harness import Figure, Server, alternate, expect

FEW_TABLES = 10
MANY_TABLES = 50_000
POLICY_RULES = 200
CLIENTS = 16
COMMITS_PER_CLIENT = 100

COLUMNS = """
    id bigint PRIMARY KEY, customer_id bigint NOT NULL, reference uuid NOT NULL,
    status varchar(20) NOT NULL DEFAULT 'placed', currency char(3) NOT NULL,
    subtotal numeric(12,2), tax numeric(12,2), total numeric(12,2) NOT NULL,
    quantity integer DEFAULT 1, weight double precision, is_gift boolean DEFAULT false,
    email varchar(120), street text, city text, postcode varchar(12), tags text[],
    attributes jsonb, due_on date, created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz
"""


class Plain(Server):
    """A side of the comparison. Every timed transaction adds one column named added_<n>."""
    settings = ()

    def __init__(self, tables=FEW_TABLES):
        super().__init__(*self.settings)
        self.transactions = 0
        self.execute(f"CREATE TABLE orders ({COLUMNS})")
        self.execute(f"""
            DO $$ BEGIN
                FOR n IN 2..{tables} LOOP
                    EXECUTE format('CREATE TABLE other_%s (id bigint NOT NULL, at timestamptz,
                                                           value_%1$s integer)', n);
                    IF n % 500 = 0 THEN COMMIT; END IF;
                END LOOP;
            END $$""")
        self.set_up()
        self.execute("VACUUM ANALYZE pg_class, pg_attribute, pg_type, pg_depend", "CHECKPOINT")

    def set_up(self):
        pass

    def check(self):
        """Fails unless the side did its work for every timed transaction."""

    def new_column(self):
        # A new name makes a new shape, so that nothing is saved by having seen it before.
        self.transactions += 1
        return f"added_{self.transactions}"

    def reset(self):
        self.execute("DROP TABLE orders", f"CREATE TABLE orders ({COLUMNS})")


class Pgaudit(Plain):
    settings = ("shared_preload_libraries = 'pgaudit'", "pgaudit.log = 'ddl'")

    def set_up(self):
        self.execute("CREATE EXTENSION pgaudit")

    def check(self):
        lines = self.log.read_text().splitlines()
        logged = sum("AUDIT:" in line and "ADD COLUMN added_" in line for line in lines)
        expect("statements that pgaudit logged", logged, self.transactions)


class PglDdlDeploy(Plain):
    def set_up(self):
        self.execute(
            "CREATE EXTENSION pgl_ddl_deploy",
            "CREATE PUBLICATION everything",
            """INSERT INTO pgl_ddl_deploy.set_configs
                   (set_name, include_schema_regex, driver, ddl_only_replication)
               VALUES ('everything', '^public$', 'native', true)""")
        expect("pgl_ddl_deploy is deployed",
               self.value("SELECT pgl_ddl_deploy.deploy('everything')"), True)

    def check(self):
        queued = self.value(
            "SELECT count(*) FROM pgl_ddl_deploy.queue WHERE message ~ 'ADD COLUMN added_'")
        expect("statements that pgl_ddl_deploy queued", queued, self.transactions)


class Etlantic(Plain):
    def set_up(self):
        self.execute("CREATE EXTENSION etlantic CASCADE")
        self.watch()

    def watch(self):
        # The window is for the drops that put tables back, outside the timing.
        self.execute("SELECT etl_watch(profile => 'production')",
                     "SELECT etl_schema_approve_window('postgres', '*', '2 hours')")

    def check(self):
        recorded = self.value(
            "SELECT count(*) FROM etlantic.changes WHERE kind = 'field_added' AND path ~ '^added_'")
        expect("versions that etlantic recorded", recorded, self.transactions)


class EtlanticWithPolicy(Etlantic):
    def watch(self):
        # The worst case: only the last rule matches, so every rule is tried.
        misses = (lambda n: {"subject": f"team_{n}.*", "impact": "breaking"},
                  lambda n: {"subject": f"*.events_{n}", "kind": ["field_added", "field_removed"]},
                  lambda n: {"subject": "public.*", "kind": "enum_changed"},
                  lambda n: {"subject": [f"mart_{n}.*", f"raw_{n}.*"], "risk": "data_destructive"})
        rules = [{"name": f"rule-{n}", "action": "notify", **misses[n % len(misses)](n)}
                 for n in range(1, POLICY_RULES)]
        rules.append({"name": "last", "subject": "public.*", "action": "record"})
        policy = json.dumps({"default": "warn", "rules": rules})
        self.value("SELECT etl_policy_set('bench', %s::jsonb)", policy)
        self.execute("SELECT etl_watch(profile => 'bench')")

    def check(self):
        super().check()
        # Without this policy, the resets' breaking changes would have been warned of.
        others = self.value("SELECT count(*) FROM etlantic.history WHERE action <> 'record'")
        expect("versions that the last rule did not decide", others, 0)


def add_column(side):
    side.reset()
    times = []
    for _ in range(5):
        column = side.new_column()
        times.append(side.time(f"ALTER TABLE orders ADD COLUMN {column} integer"))
        side.execute(f"ALTER TABLE orders DROP COLUMN {column}")
    return statistics.median(times)


def ten_alters(side):
    side.reset()
    alters = (f"ADD COLUMN {side.new_column()} integer",
              "ADD COLUMN channel text",
              "ADD COLUMN shipped_at timestamptz",
              "ADD COLUMN discount numeric(12,2)",
              "ALTER email TYPE varchar(254)",
              "ALTER postcode TYPE varchar(16)",
              "ALTER tax SET DEFAULT 0",
              "ALTER quantity DROP DEFAULT",
              "ALTER city SET NOT NULL",
              "ALTER currency DROP NOT NULL")
    return side.time("BEGIN", *(f"ALTER TABLE orders {alter}" for alter in alters), "COMMIT")


def bytes_per_version(tables=500, versions_each=3):
    side = Etlantic()
    size = """SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
              WHERE relnamespace = 'etlantic'::regnamespace AND relkind = 'r'"""
    shapes = "SELECT count(DISTINCT digest) FROM etlantic.history"
    side.execute(*(f"CREATE TABLE orders_{n} ({COLUMNS})" for n in range(tables)))
    size_before, shapes_before = side.value(size), side.value(shapes)
    for n in list(range(tables)) * versions_each:
        side.execute(f"ALTER TABLE orders_{n} ADD COLUMN {side.new_column()} integer")
    side.check()
    expect("distinct shapes", side.value(shapes) - shapes_before, side.transactions)
    return (side.value(size) - size_before) / side.transactions


def compare(title, workload, plain, others, seconds):
    """Yields plain's time and what each of the others adds; returns the rounds."""
    sides = [plain, *others.values()]
    rounds = alternate(sides, workload, seconds)
    for side in sides:
        side.check()
    yield Figure(f"{title}: plain PostgreSQL", rounds.median(plain), "us")
    for name, side in others.items():
        yield Figure(f"{title}: added by {name}", rounds.added(side, plain), "us")
    return rounds


def run():
    plain, pgaudit, deploy, etlantic = Plain(), Pgaudit(), PglDdlDeploy(), Etlantic()
    others = {"nothing (a second plain server: the noise)": Plain(), "pgaudit": pgaudit,
              "pgl_ddl_deploy": deploy, "etlantic": etlantic}

    rounds = yield from compare("ADD COLUMN", add_column, plain, others, seconds=12)
    yield Figure("ADD COLUMN: etlantic's cost over pgl_ddl_deploy's",
                 rounds.added(etlantic, plain) / rounds.added(deploy, plain), "x", at_most=0.5)

    rounds = yield from compare("ten ALTERs", ten_alters, plain, others, seconds=12)
    yield Figure("ten ALTERs: etlantic's cost over pgaudit's",
                 rounds.added(etlantic, plain) / rounds.added(pgaudit, plain), "x", at_most=1)

    yield Figure("size of a version, with indexes", bytes_per_version(), "bytes", at_most=1500)
    yield from scale()
    yield from policy()
    yield from concurrency()


def scale():
    # New servers, so that the two histories of the table are equally long.
    pairs = {tables: (Etlantic(tables), Plain(tables)) for tables in (FEW_TABLES, MANY_TABLES)}
    rounds = alternate([side for pair in pairs.values() for side in pair], add_column, seconds=20)
    for tables, (etlantic, plain) in pairs.items():
        etlantic.check()
        yield Figure(f"ADD COLUMN among {tables:,} tables: added by etlantic",
                     rounds.added(etlantic, plain), "us")
    yield Figure(f"etlantic's cost at {MANY_TABLES:,} tables over that at {FEW_TABLES}",
                 rounds.added(*pairs[MANY_TABLES]) / rounds.added(*pairs[FEW_TABLES]), "x",
                 at_most=1.1)


def policy():
    without, ruled = Etlantic(), EtlanticWithPolicy()
    rounds = alternate([without, ruled], add_column, seconds=8)
    without.check()
    ruled.check()
    yield Figure("captured ADD COLUMN: the production profile", rounds.median(without), "us")
    yield Figure(f"captured ADD COLUMN: added by a policy of {POLICY_RULES} rules",
                 100 * rounds.added(ruled, without) / rounds.median(without), "%", at_most=10)


class DurablePlain(Plain):
    settings = ("fsync = on",)


class DurableEtlantic(Etlantic):
    settings = ("fsync = on",)


def commits_per_second(side):
    """Each client adds columns to a new table of its own."""
    for client in range(CLIENTS):
        side.execute(f"DROP TABLE IF EXISTS own_{client}",
                     f"CREATE TABLE own_{client} (id bigint PRIMARY KEY, total numeric(12,2))")
    script = side.folder / "clients.sql"
    script.write_text("\\set n :n + 1\nALTER TABLE own_:client_id ADD COLUMN added_:n integer;\n")
    report = subprocess.run(
        ["pgbench", "--no-vacuum", f"--client={CLIENTS}", f"--transactions={COMMITS_PER_CLIENT}",
         "--define=n=0", f"--file={script}", f"--host={side.folder}", "--port=5432",
         "--username=postgres", "postgres"],
        check=True, capture_output=True, text=True).stdout
    side.transactions += CLIENTS * COMMITS_PER_CLIENT
    return float(re.search(r"tps = ([0-9.]+)", report)[1])


def concurrency():
    plain, etlantic = DurablePlain(), DurableEtlantic()
    rounds = alternate([plain, etlantic], commits_per_second, seconds=10, warm_up=1, at_least=5)
    etlantic.execute("SELECT etl_schema_monitor()")
    etlantic.check()
    title = f"{CLIENTS} clients, fsync on"
    yield Figure(f"{title}: plain PostgreSQL", rounds.median(plain), "commits/s")
    yield Figure(f"{title}: etlantic", rounds.median(etlantic), "commits/s")
    yield Figure(f"{title}: plain's rate over etlantic's (0.6 of the rate is 1.67)",
                 rounds.median(plain) / rounds.median(etlantic), "x", at_most=1 / 0.6)
