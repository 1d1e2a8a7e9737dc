"""Reading outside formats, against a library's bare parse."""
import ctypes
import ctypes.util
import statistics
import time

from harness import Figure, Server, alternate, documents, expect

FIELDS = 50_000
USUAL_FIELDS = 20
USUAL_CALLS = 200
ROUNDS = {"seconds": 0, "warm_up": 1, "at_least": 7}
ROOM_FOR_A_STRUCT = 1024
FORMAT_OF = {"odcs_yaml": "odcs", "avro_container": "avro"}

json_c = ctypes.CDLL(ctypes.util.find_library("json-c"))
json_c.json_tokener_parse.argtypes = [ctypes.c_char_p]
json_c.json_tokener_parse.restype = ctypes.c_void_p
json_c.json_object_put.argtypes = [ctypes.c_void_p]
libyaml = ctypes.CDLL(ctypes.util.find_library("yaml"))


def parse_json(text):
    """Builds json-c's tree and frees it, as a reader also must."""
    expect("json-c frees a tree", json_c.json_object_put(json_c.json_tokener_parse(text)), 1)


def parse_yaml(text):
    parser, tree = (ctypes.create_string_buffer(ROOM_FOR_A_STRUCT) for _ in range(2))
    libyaml.yaml_parser_initialize(parser)
    libyaml.yaml_parser_set_input_string(parser, text, ctypes.c_size_t(len(text)))
    expect("libyaml loads a tree", libyaml.yaml_parser_load(parser, tree), 1)
    libyaml.yaml_document_delete(tree)
    libyaml.yaml_parser_delete(parser)


def time_bare(parse, texts):
    started = time.perf_counter_ns()
    for text in texts:
        parse(text)
    return (time.perf_counter_ns() - started) / 1000


def written(write, count):
    return [part.encode() if isinstance(part, str) else part for part in write(count)]


def ratio(rounds, side, baseline):
    return statistics.median(a / b for a, b in zip(rounds.results[side], rounds.results[baseline]))


def measure(server, write, baseline="json-c's bare parse", parse=parse_json, twin=None, target=1.5):
    """The baseline parses the document itself, or its twin in another format."""
    name = write.__name__
    parsed = f"etl_schema_parse(body, '{FORMAT_OF.get(name, name)}')"
    texts = {count: written(write, count) for count in (USUAL_FIELDS, FIELDS // 10, FIELDS)}
    server.execute("TRUNCATE documents")
    for count, parts in texts.items():
        server.cursor.execute("INSERT INTO documents VALUES (%s, %s)", (count, parts[0]))
        expect("fields read", server.value(f"SELECT count(*) FROM documents, etl_schema_fields("
                                           f"{parsed}) WHERE fields = {count}"), count)
    server.execute(f"INSERT INTO documents SELECT documents.* FROM documents, "
                   f"generate_series(2, {USUAL_CALLS}) WHERE fields = {USUAL_FIELDS}")

    # An allocator tidies up after one run during the next, so each size has its own backend.
    cursors = {count: server.connect().cursor() for count in texts}
    bare = written(twin, FIELDS) if twin else texts[FIELDS]

    def time_side(side):
        if side == "bare":
            return time_bare(parse, bare)
        started = time.perf_counter_ns()
        cursors[side].execute(f"SELECT count(etl_schema_fingerprint({parsed})) FROM documents "
                              f"WHERE fields = {side}")
        return (time.perf_counter_ns() - started) / 1000

    rounds = alternate([*texts, "bare"], time_side, **ROUNDS)
    for cursor in cursors.values():
        cursor.connection.close()

    yield Figure(f"{name}: {USUAL_FIELDS} fields", rounds.median(USUAL_FIELDS) / USUAL_CALLS, "us")
    yield Figure(f"{name}: {FIELDS:,} fields", rounds.median(FIELDS) / 1000, "ms")
    yield Figure(f"{name}: against {baseline}", ratio(rounds, FIELDS, "bare"), "times",
                 at_most=target)
    yield Figure(f"{name}: against a tenth of the fields", ratio(rounds, FIELDS, FIELDS // 10),
                 "times", at_most=12)


def run():
    server = Server()
    server.execute("CREATE EXTENSION etlantic CASCADE",
                   "CREATE TABLE documents (fields integer, body bytea)",
                   "ALTER TABLE documents ALTER body SET STORAGE external")
    for write in (documents.avro, documents.jsonschema, documents.spark, documents.delta,
                  documents.iceberg, documents.debezium, documents.odcs, documents.dbt,
                  documents.information_schema, documents.pandas, documents.polars):
        yield from measure(server, write)
    yield from measure(server, documents.odcs_yaml, "libyaml's bare load", parse_yaml, target=None)
    yield from measure(server, documents.avro_container, "json-c on its schema",
                       twin=documents.avro)
    for write in documents.arrow, documents.parquet:
        yield from measure(server, write, "json-c on the same fields from Spark",
                           twin=documents.spark, target=None)
