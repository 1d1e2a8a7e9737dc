"""The calls that are timed, and how the time of each may grow."""
from dataclasses import dataclass

# The most that ten times the input may multiply a time by.
FLAT, LINEAR = 2, 15


@dataclass(eq=False)
class Call:
    """SQL, which is rolled back unless it `commits`, or a command.

    `before` is not timed. It runs as a superuser, or as the tables' owner if it is DDL, and each
    column that it gives can be used as %(name)s. So can `n`, which counts the calls.
    """
    text: str
    growth: dict[str, int]
    role: str = "app"
    before: tuple[str, ...] = ()
    commits: bool = False
    database: str = "postgres"

    @property
    def is_command(self) -> bool:
        return self.text.startswith(("etlantic ", "psql "))


def grows(flat: str = "", linear: str = "") -> dict[str, int]:
    """`cold` is `tables` in a new connection, and `cold_functions` likewise."""
    return dict.fromkeys(flat.split(), FLAT) | dict.fromkeys(linear.split(), LINEAR)


SHAPE = grows(linear="columns depth constraints")
ALONE = grows("tables versions cold")
SUBJECT = ALONE | grows("history open_versions")
SCHEMA = SUBJECT | SHAPE
LIVE = SCHEMA | grows(linear="partitions")
LINEAGE = LIVE | grows("functions", "consumers cold_functions")
POLICY = grows(linear="rules")
PAST = ALONE | grows(linear="history open_versions columns")
PRESENT = grows("versions history", "tables")
EVERYTHING = grows(linear="tables versions")
EACH_NAME = grows(linear="tables cold")  # a masked reader's pattern is tried on every masked name

ORDERS = "WHERE subject = 'public.orders'"
PROPOSAL = "SELECT proposal FROM etlantic.sinks WHERE sink = 'dw.items'"
NEW_PROPOSAL = ("CREATE TABLE source_%(n)s (LIKE bare INCLUDING INDEXES)",
                "SELECT etl_sink_add('source_%(n)s', 'dw.sink_%(n)s')",
                "ALTER TABLE source_%(n)s RENAME spare TO renamed", "CALL etl_sink_sync()",
                "SELECT proposal FROM etlantic.sinks WHERE sink = 'dw.sink_%(n)s'")
RESYNC = "SELECT etl_sink_resync(%(proposal)s)"
NEW_FUNCTION = "CREATE FUNCTION f_%(n)s() RETURNS int LANGUAGE sql AS 'SELECT 1'"
REQUEST = "SELECT md5(%(n)s::text) AS request"
MIGRATION = "SELECT etl_proposal_add('orders', '{\"migration\": \"SELECT 1\"}') AS id"
OUTSIDE_SINK = ("SELECT etl_sink_add('bare', 'duckdb://dw/sink_%(n)s')",
                "SELECT max(id) AS proposal FROM etlantic.sink_proposals")
BEGIN_STATEMENT = "SELECT number FROM etl_sink_begin(%(proposal)s)"


def admin(text: str, growth: dict[str, int], *before: str, **options) -> Call:
    return Call(text, growth, "postgres", before, **options)


def masked(text: str, growth: dict[str, int]) -> Call:
    return Call(text, growth, "assistant")


def hub(text: str, growth: dict[str, int]) -> Call:
    return Call(text, growth, database="hub")


def view(name: str, condition: str = "") -> str:
    """Every column is computed, and none is sent."""
    return f"SELECT count(v.*) FROM {name} v {condition}".strip()


FUNCTIONS = [
    Call("SELECT etl_schema_inspect('orders') IS NULL", LIVE),
    Call("SELECT etl_schema('orders@1')::text", SCHEMA),
    Call("SELECT etl_schema('orders@baseline') IS NULL, etl_schema('orders@contract') IS NULL",
         SCHEMA),
    Call("SELECT etl_schema_digest(new), etl_schema_fingerprint(new) FROM given", SHAPE),
    Call("SELECT count(*) FROM given, etl_schema_fields(new)", SHAPE),
    Call("SELECT etl_schema_diff(old, new) FROM given", SHAPE),
    Call("SELECT etl_schema_diff('orders@1', 'orders')", LIVE),
    Call("SELECT count(*) FROM etl_database_diff('*@' || now())", PRESENT | SHAPE),
    Call("SELECT etl_schema_strip(new, true, true) IS NULL FROM given", SHAPE),
    Call("SELECT etl_line_diff(contract, replace(contract, 'total', 'sum')) FROM given", SHAPE),
    Call("SELECT count(*) FROM given, etl_schema_ddl(old, new)", SHAPE),
    Call("SELECT count(*) FROM etl_version_ddl('orders@latest', true)", SCHEMA),
    Call("SELECT etl_schema_render(new, 'jsonschema') FROM given", SHAPE),
    Call("SELECT count(*), max(etl_overall_impact(most_removed)) FROM given", SHAPE),
    Call("SELECT count(*) FROM given, etl_changes(most_removed)", SHAPE),
    Call("SELECT etl_schema_parse(contract, 'odcs') IS NULL FROM given", SHAPE),
    Call("SELECT etl_recorded_changes('orders@latest')", SCHEMA),
    Call("SELECT count(*) FROM given, etl_schema_impact(one_renamed)", LINEAGE),
    Call("SELECT count(*) FROM given, etl_schema_impact(one_renamed) AS after_new_function",
         grows(linear="functions"), before=(NEW_FUNCTION,)),
    Call("SELECT count(*) FROM given, etl_schema_impact(most_removed)",
         SHAPE | grows(linear="consumers")),
    admin("SELECT etl_policy_evaluate(most_removed) FROM given", SCHEMA | POLICY),
    Call("SELECT count(*) FROM etl_schema_check('orders')", LIVE),
    Call("SELECT etl_schema_propose('orders')", LINEAGE | grows(linear="history open_versions")),
    Call("SELECT etl_contract_export('orders')", LIVE),
    admin("SELECT etl_contract_register(contract || '#') FROM given", SCHEMA),
    admin("SELECT etl_schema_compatible('kafka://orders', new) FROM given", SCHEMA),
    admin("SELECT count(*) FROM given,"
          " etl_schema_incompatibilities('kafka://orders', new, 'full_transitive')", PAST | SHAPE),
    admin("SELECT etl_schema_record('kafka://orders', old) FROM given",
          SHAPE | ALONE | grows("history")),
    admin("SELECT etl_adapter_register('bare', 'copy'), etl_adapter_remove('bare', 'copy')", SCHEMA,
          "CREATE OR REPLACE VIEW copy AS SELECT * FROM bare"),
    Call("SELECT etl_schema_gate('orders', 'run')", LIVE),
    admin("SELECT etl_schema_acknowledge('orders')", SCHEMA | grows(linear="open_versions")),
    Call("SELECT count(*) FROM etl_schema_pending()", LINEAGE | POLICY,
         before=("ALTER TABLE orders DROP note",)),
    Call("SELECT count(*) FROM etl_schema_hazards()", LIVE,
         before=("ALTER TABLE bare ALTER spare TYPE bigint",)),
    admin("SELECT etl_run_report('run %(n)s')", SCHEMA,
          "SELECT etl_schema_record('kafka://orders', new, '{\"run\": \"run %(n)s\"}') FROM given"),
    admin(MIGRATION, ALONE),
    admin("SELECT etl_proposal_decide(%(id)s, false)", ALONE, MIGRATION),
    admin("SELECT etl_schema_submit('[{\"subject\": \"public.orders\"}]')", SCHEMA),
    Call("SELECT * FROM etl_schema_history('{orders}', 1)", SCHEMA),
    Call("SELECT * FROM etl_schema_history('{other.*}', 10)", grows("versions", "tables")),
    Call("SELECT * FROM etl_schema_history(versions => 10)", grows("tables versions")),
    Call("SELECT etl_history_report('{orders}', 1)", PAST | SHAPE | grows(linear="consumers")),
    Call("SELECT etl_history_report(sections => 5)", EVERYTHING),
    Call("SELECT * FROM etl_schema_snapshot('{orders}')", LIVE),
    Call("SELECT count(*) FROM etl_schema_snapshot()", PRESENT),
    Call("SELECT count(*) FROM given, etl_schema_compare(files, documents)", PRESENT | SHAPE),
    admin("SELECT count(*) FROM etl_schema_monitor()",
          PRESENT | SHAPE | grows("open_versions", "partitions cold")),
    admin("SELECT * FROM etl_status()", grows("versions history", "tables")),
    admin("SELECT etl_watch()", PRESENT, commits=True),
    admin("SELECT etl_unwatch()", ALONE),
    admin("SELECT count(*) FROM given, etl_lineage_load(lineage || ' ', 'manual', 'jobs')",
          ALONE | grows(linear="consumers columns")),
    admin("SELECT etl_policy_set('next', etl_policy())", ALONE | POLICY),
    admin("SELECT etl_grant('app', 'read', 'a.*'), etl_revoke('app', 'read', 'a.*')",
          ALONE | POLICY),
    admin("SELECT etl_classify('a.*'), etl_declassify('a.*')", ALONE | POLICY),
    admin("SELECT etl_schema_approve(%(request)s)", ALONE, REQUEST),
    admin("SELECT etl_schema_approval_revoke(etl_schema_approve_window('app', 'a.*', '1 hour'))",
          ALONE),
    admin("SELECT etl_key_rotate()", ALONE),
    admin("SELECT count(*) FROM etl_history_verify()", EVERYTHING | grows(linear="history")),
    admin("SELECT etl_history_seal()", EVERYTHING),
    admin("SELECT count(*) FROM etl_history_prune('0')", EVERYTHING | grows(linear="history")),
    admin("SELECT count(*) FROM etl_history_verify() AS after_pruning",
          grows(linear="versions history"), "SELECT count(*) FROM etl_history_prune('0')"),
]

SINKS = [
    admin("SELECT etl_sink_add('bare', 'dw.bare')", LIVE),
    admin("SELECT etl_sink_remove('dw.items')", SCHEMA),
    admin("SELECT etl_sink_apply(%(proposal)s)", SCHEMA, PROPOSAL),
    admin("SELECT etl_sink_reject(%(proposal)s)", SCHEMA, PROPOSAL),
    admin(RESYNC, SCHEMA, PROPOSAL),
    admin("SELECT etl_sink_swap('dw.items')", SCHEMA, PROPOSAL, RESYNC),
    admin("SELECT etl_schema_gate('other.t0_copy')", ALONE),
    admin(BEGIN_STATEMENT, SCHEMA, *OUTSIDE_SINK),
    admin("SELECT etl_sink_end(%(proposal)s, %(number)s)", SCHEMA, *OUTSIDE_SINK, BEGIN_STATEMENT),
    admin("CALL etl_sink_sync()", PRESENT | SHAPE, commits=True),
    admin("SELECT etl_sink_publish('p', '{public.items}')", ALONE | SHAPE),
    admin("SELECT etl_sink_publish('p', '{other.*}'), etl_sink_unpublish('p')",
          grows(linear="tables")),
]

EXCHANGE = [
    admin("SELECT etl_origin_create('shop')", ALONE),
    admin("SELECT rows FROM etl_history_export()", EVERYTHING | SHAPE),
    admin("SELECT rows FROM etl_history_export(%(position)s)", grows("tables versions"),
          "SELECT position FROM exported"),
    admin("SELECT etl_feed_start(), etl_feed_sync(), etl_feed_stop()", ALONE),
    admin("SELECT etl_origin_retry('shop')", ALONE, database="hub"),
    admin("SELECT etl_origin_remove('shop')", EVERYTHING, database="hub"),
    admin("SELECT etl_origin_add(token), etl_history_import(bundle) FROM sent", EVERYTHING | SHAPE,
          "SELECT etl_origin_remove('shop')", database="hub"),
    admin("SELECT count(*) FROM etl_history_verify() AS imported", EVERYTHING, database="hub"),
    hub("SELECT etl_origin_schema('shop', 'public.orders') IS NULL", SCHEMA),
    hub(view("etlantic.origins"), ALONE),
    hub(view("etlantic.hub_subjects", ORDERS), SUBJECT),
    hub(view("etlantic.hub_subjects"), PRESENT),
    hub(view("etlantic.hub_differences", "WHERE reference = 'shop'"), PRESENT),
    *(hub(view(f"etlantic.hub_{name}", condition), growth)
      for name in "versions history changes drift evidence".split()
      for condition, growth in ((ORDERS, PAST), ("", EVERYTHING))),
]

VIEWS = [
    *(Call(view(f"etlantic.{name}", condition), growth)
      for name in ("versions history changes fields decisions reviews refusals notifications"
                   " impacts audit checkpoints proposals runs").split()
      for condition, growth in ((ORDERS, PAST), ("", EVERYTHING))),
    *(Call(view(f"etlantic.{name}", condition), growth)
      for name in "subjects contracts adapters lineage".split()
      for condition, growth in ((ORDERS, SCHEMA), ("", PRESENT))),
    *(Call(view(f"etlantic.{name}", condition), growth)
      for name in "sinks sink_columns sink_proposals".split()
      for condition, growth in (("WHERE sink = 'dw.items'", PAST),
                                ("", grows("versions", "tables")))),
    Call(view("etlantic.drift", ORDERS), SCHEMA | grows(linear="open_versions")),
    Call(view("etlantic.drift"), PRESENT),
    Call(view("etlantic.notifications", "WHERE id > %(last)s"), ALONE,
         before=("SELECT max(id) - 1 AS last FROM etlantic.notifications",)),
    *(Call(view(f"etlantic.{name}"), PRESENT) for name in ("approvals", "requests")),
    *(admin(view(f"etlantic.{name}"), ALONE | POLICY)
      for name in "policies grants classifications lineage_sources".split()),
]

MASKED = [
    masked(view("etlantic_redacted.changes"), EVERYTHING | POLICY),
    masked(view("etlantic_redacted.changes", ORDERS), PAST | EACH_NAME),
    masked(view("etlantic_redacted.subjects"), PRESENT),
    masked("SELECT etl_schema_history('{orders}', 1)", SCHEMA | EACH_NAME),
    masked("SELECT etl_history_report('{orders}', 1)", PAST | SHAPE | EACH_NAME),
    masked("SELECT etlantic_redacted.etl_schema('orders')", SCHEMA | POLICY),
    masked("SELECT count(*) FROM etlantic_redacted.etl_changes('orders', 'other.t0')", SCHEMA),
    masked("SELECT count(*)"
           " FROM etlantic_redacted.etl_schema_impact('orders@previous', 'orders')", SCHEMA),
    masked("SELECT count(*) FROM etlantic_redacted.etl_schema_check('orders')", SCHEMA),
    masked("SELECT etlantic_redacted.etl_schema_propose('orders')", PAST | SHAPE),
    masked("SELECT etlantic_redacted.etl_contract_export('orders')", SCHEMA),
    masked("etlantic schema check", PRESENT),
]

DDL = [
    *(Call(f"ALTER TABLE {table} ALTER state SET DEFAULT %(n)s", LINEAGE | POLICY, commits=True)
      for table in ("bare", "orders", "items")),
    Call("ALTER TABLE orders ALTER note TYPE varchar(%(n)s)", LIVE | grows(linear="consumers"),
         commits=True),
    Call("ALTER TYPE other.kind ADD VALUE 'k%(n)s'", PRESENT, commits=True),
    Call("CREATE TABLE new_%(n)s (LIKE bare)", ALONE | grows(linear="columns depth"), commits=True),
]

COMMANDS = [
    Call("etlantic schema inspect orders", SCHEMA),
    Call("etlantic schema inspect --all", PRESENT),
    Call("etlantic schema inspect --all --out schema", PRESENT | SHAPE),
    Call("etlantic schema check --against schema", PRESENT | SHAPE),
    Call("etlantic schema check orders", SCHEMA),
    Call("etlantic schema check", PRESENT),
    admin("etlantic schema check --contract contract.yaml", SCHEMA),
    Call("etlantic schema check --migration migration.sql --in-place", SCHEMA),
    Call("etlantic schema plan --from orders@1 --to orders", SCHEMA),
    Call("etlantic schema export orders --as snowflake", SCHEMA),
    Call("etlantic schema requests", PRESENT),
    Call("etlantic schema diff orders other.t0", SCHEMA),
    Call("etlantic schema diff contract.yaml other.t0 --format sarif", SHAPE),
    Call("etlantic schema impact orders other.t0", SCHEMA | grows(linear="consumers")),
    Call("etlantic schema history orders --limit 1", SCHEMA),
    Call("etlantic schema propose orders", PAST | SHAPE | grows(linear="consumers")),
    admin("etlantic schema acknowledge bare", SUBJECT,
          "ALTER TABLE bare ALTER state SET DEFAULT %(n)s"),
    admin("etlantic schema approve %(request)s", ALONE, REQUEST),
    admin("etlantic schema monitor", PRESENT),
    admin("etlantic status", PRESENT),
    admin("etlantic verify", EVERYTHING),
    admin("etlantic seal", EVERYTHING),
    admin("etlantic sink list", grows("versions", "tables history")),
    admin("etlantic sink sync", grows("versions", "tables history")),
    *(admin(f"etlantic sink {decision} %(proposal)s", grows("tables", "columns"), *NEW_PROPOSAL)
      for decision in ("apply", "reject", "resync")),
    admin("etlantic sink swap dw.sink_%(n)s", grows("tables", "columns"), *NEW_PROPOSAL, RESYNC),
]

# What any call costs: a query, the first query of a connection, and a program that connects.
BASELINES = [Call("SELECT 1", grows("tables cold")), Call("psql -Xc SELECT", grows("tables"))]

# What commits comes last, because it changes the database.
CALLS = BASELINES + FUNCTIONS + SINKS + EXCHANGE + VIEWS + MASKED + DDL + COMMANDS

# Patterns, with the reason.
LEFT_OUT = {
    r"etl_sink_(un)?subscribe": "they wait for another server; see the benchmark `sinks`",
    r"(etl_sink_|etlantic sink )(verify|repair|recopy)":
        "they read another server; see the benchmark `replication`",
    r"etlantic (schema (submit|record)|sink ran|gate|report)": "each wraps a timed function",
    r"etlantic (serve|call)": "see the benchmark `serve`",
    r"etlantic psql": "it only starts psql",
    r"etlantic_redacted\.(?!etl_).*": "one function masks every view, and two are timed",
}
