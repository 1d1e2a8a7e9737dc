"""Reading outside formats, against a library's bare parse. All times are processor time."""
import statistics
from pathlib import Path

from harness import Figure, Server, alternate, documents, expect
from harness.bare import Bare, parse_json, parse_yaml

FIELDS = 50_000
USUAL_FIELDS = 20
USUAL_CALLS = 200
ROUNDS = {"seconds": 0, "warm_up": 1, "at_least": 7}
FORMAT_OF = {"odcs_yaml": "odcs", "avro_container": "avro"}


class Backend:
    """An allocator tidies up after one run during the next, so each size has its own."""

    def __init__(self, server, query):
        self.connection = server.connect()
        self.query = query

    def used(self):
        statistics_file = Path(f"/proc/{self.connection.get_backend_pid()}/schedstat")
        return int(statistics_file.read_text().split()[0]) / 1000

    def time(self):
        before = self.used()
        self.connection.cursor().execute(self.query)
        return self.used() - before

    def close(self):
        self.connection.close()


def written(write, count):
    return [part.encode() if isinstance(part, str) else part for part in write(count)]


def ratio(rounds, side, baseline):
    return statistics.median(a / b for a, b in zip(rounds.results[side], rounds.results[baseline]))


def load(server, write, parsed):
    server.execute("TRUNCATE documents")
    for count in USUAL_FIELDS, FIELDS // 10, FIELDS:
        server.cursor.execute("INSERT INTO documents VALUES (%s, %s)",
                              (count, written(write, count)[0]))
        expect("fields read", server.value(f"SELECT count(*) FROM documents, etl_schema_fields("
                                           f"{parsed}) WHERE fields = {count}"), count)
    server.execute(f"INSERT INTO documents SELECT documents.* FROM documents, "
                   f"generate_series(2, {USUAL_CALLS}) WHERE fields = {USUAL_FIELDS}")


def measure(server, write, baseline="json-c", parse=parse_json, twin=None, target=1.5):
    """The baseline parses the document itself, or its twin in another format."""
    name = write.__name__
    parsed = f"etl_schema_parse(body, '{FORMAT_OF.get(name, name)}')"
    load(server, write, parsed)
    sides = {count: Backend(server, f"SELECT count(etl_schema_fingerprint({parsed})) "
                                    f"FROM documents WHERE fields = {count}")
             for count in (USUAL_FIELDS, FIELDS // 10, FIELDS)}
    sides["bare"] = Bare(parse, written(twin or write, FIELDS))
    sides["bare tenth"] = Bare(parse, written(twin or write, FIELDS // 10))
    rounds = alternate(sides, lambda side: sides[side].time(), **ROUNDS)
    for side in sides.values():
        side.close()

    yield Figure(f"{name}: {USUAL_FIELDS} fields", rounds.median(USUAL_FIELDS) / USUAL_CALLS, "us")
    yield Figure(f"{name}: {FIELDS:,} fields", rounds.median(FIELDS) / 1000, "ms")
    yield Figure(f"{name}: over {baseline}", ratio(rounds, FIELDS, "bare"), "times", at_most=target)
    yield Figure(f"{name}: over a tenth of the fields", ratio(rounds, FIELDS, FIELDS // 10),
                 "times", at_most=12)
    yield Figure(f"{name}: the baseline over its tenth", ratio(rounds, "bare", "bare tenth"),
                 "times")


def run():
    server = Server()
    server.execute("CREATE EXTENSION etlantic CASCADE",
                   "CREATE TABLE documents (fields integer, body bytea)",
                   "ALTER TABLE documents ALTER body SET STORAGE external")
    for write in (documents.avro, documents.jsonschema, documents.spark, documents.delta,
                  documents.iceberg, documents.debezium, documents.odcs, documents.dbt,
                  documents.information_schema, documents.pandas, documents.polars):
        yield from measure(server, write)
    yield from measure(server, documents.odcs_yaml, "libyaml", parse_yaml, target=None)
    yield from measure(server, documents.avro_container, "json-c on its schema",
                       twin=documents.avro)
    for write in documents.arrow, documents.parquet:
        yield from measure(server, write, "json-c on Spark's same fields", twin=documents.spark,
                           target=None)
