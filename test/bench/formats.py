"""Reading the JSON formats, against json-c's bare parse of the same text."""
import ctypes
import ctypes.util
import json
import statistics
import time

from harness import Figure, Server, alternate, expect

FIELDS = 50_000
SECONDS = 3
SQL_TYPES = ["bigint", "text", "double precision", "boolean", "numeric(12,2)", "timestamptz"]

json_c = ctypes.CDLL(ctypes.util.find_library("json-c"))
json_c.json_tokener_parse.argtypes = [ctypes.c_char_p]
json_c.json_tokener_parse.restype = ctypes.c_void_p
json_c.json_object_put.argtypes = [ctypes.c_void_p]


def compact(document):
    return json.dumps(document, separators=(",", ":"))


def columns(count, types):
    """Number, name, type and nullability, with names that are not in alphabetical order."""
    for n in range(count):
        yield n + 1, f"column_{n * 7919 % count}", types[n % len(types)], n % 3 != 0


def avro(count):
    types = ["long", "string", "double", "boolean",
             {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2},
             {"type": "long", "logicalType": "timestamp-micros"}]
    return [compact({"type": "record", "name": "wide", "fields": [
        {"name": name, "type": ["null", kind], "default": None} if nullable
        else {"name": name, "type": kind}
        for _, name, kind, nullable in columns(count, types)]})]


def jsonschema(count):
    types = [{"type": "integer"}, {"type": "string"}, {"type": "number"}, {"type": "boolean"},
             {"type": "string", "maxLength": 40}, {"type": "string", "format": "date-time"}]
    return [compact({
        "type": "object",
        "properties": {name: {**kind, "type": [kind["type"], "null"]} if nullable else kind
                       for _, name, kind, nullable in columns(count, types)},
        "required": [name for _, name, _, nullable in columns(count, types) if not nullable]})]


def spark(count, metadata=lambda number, name: {}):
    types = ["long", "string", "double", "boolean", "decimal(12,2)", "timestamp"]
    return [compact({"type": "struct", "fields": [
        {"name": name, "type": kind, "nullable": nullable, "metadata": metadata(number, name)}
        for number, name, kind, nullable in columns(count, types)]})]


def delta(count):
    """The log, and the JSON text that it holds in a string."""
    schema, = spark(count, lambda number, name: {"delta.columnMapping.id": number,
                                                 "delta.columnMapping.physicalName": name})
    return [compact({"metaData": {"id": "wide", "schemaString": schema}}), schema]


def iceberg(count):
    types = ["long", "string", "double", "boolean", "decimal(12, 2)", "timestamptz"]
    return [compact({"format-version": 2, "table-uuid": "wide", "current-schema-id": 0, "schemas": [
        {"type": "struct", "schema-id": 0, "fields": [
            {"id": number, "name": name, "required": not nullable, "type": kind}
            for number, name, kind, nullable in columns(count, types)]}]})]


def debezium(count):
    """A flat row: an envelope would double json-c's work, and not ours."""
    types = [{"type": "int64"}, {"type": "string"}, {"type": "double"}, {"type": "boolean"},
             {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal",
              "parameters": {"scale": "2", "connect.decimal.precision": "12"}},
             {"type": "int64", "name": "io.debezium.time.MicroTimestamp"}]
    return [compact({"payload": None, "schema": {"type": "struct", "fields": [
        {**kind, "optional": nullable, "field": name}
        for _, name, kind, nullable in columns(count, types)]}})]


def odcs(count):
    return [compact({"apiVersion": "v3.1.0", "schema": [{"name": "wide", "properties": [
        {"name": name, "physicalType": kind, "required": not nullable}
        for _, name, kind, nullable in columns(count, SQL_TYPES)]}]})]


def dbt(count):
    return [compact({"metadata": {"adapter_type": "postgres"}, "nodes": {"model.shop.wide": {
        "resource_type": "model", "name": "wide", "contract": {"enforced": True}, "columns": {
            name: {"name": name, "description": "", "meta": {}, "data_type": kind,
                   "constraints": [] if nullable else [{"type": "not_null"}], "tags": []}
            for _, name, kind, nullable in columns(count, SQL_TYPES)}}}})]


def information_schema(count):
    return [compact([
        {"table_schema": "public", "table_name": "wide", "column_name": name,
         "ordinal_position": number, "column_default": None,
         "is_nullable": "YES" if nullable else "NO", "data_type": kind.split("(")[0],
         "character_maximum_length": None, "numeric_precision": 12, "numeric_scale": 2}
        for number, name, kind, nullable in columns(count, SQL_TYPES)])]


def bare_parse(texts):
    """Microseconds to build json-c's trees and free them, as a reader also must."""
    started = time.perf_counter_ns()
    for text in texts:
        expect("json-c frees a tree", json_c.json_object_put(json_c.json_tokener_parse(text)), 1)
    return (time.perf_counter_ns() - started) / 1000


def ratio(rounds, side, baseline):
    return statistics.median(a / b for a, b in zip(rounds.results[side], rounds.results[baseline]))


def measure(write):
    name = write.__name__
    server = Server()
    server.execute("CREATE EXTENSION etlantic CASCADE",
                   "CREATE TABLE documents (fields integer, body text)",
                   "ALTER TABLE documents ALTER body SET STORAGE external")
    parsed = f"etl_schema_parse(body, '{name}')"
    small, large = ([text.encode() for text in write(count)] for count in (FIELDS // 10, FIELDS))
    for count, texts in (FIELDS // 10, small), (FIELDS, large):
        server.cursor.execute("INSERT INTO documents VALUES (%s, %s)", (count, texts[0].decode()))
        expect("fields read", server.value(f"SELECT count(*) FROM documents, etl_schema_fields("
                                           f"{parsed}) WHERE fields = {count}"), count)
    query = f"SELECT etl_schema_fingerprint({parsed}) FROM documents WHERE fields = "
    sides = {"large": lambda: server.time(f"{query}{FIELDS}"),
             "small": lambda: server.time(f"{query}{FIELDS // 10}"),
             "bare": lambda: bare_parse(large),
             "bare small": lambda: bare_parse(small)}
    # The allocator tidies up after one run during the next, so each side follows itself.
    rounds = alternate(list(sides), lambda side: [sides[side]() for _ in range(2)][-1], SECONDS)
    server.stop()

    yield Figure(f"{name}: {FIELDS:,} fields", rounds.median("large") / 1000, "ms")
    yield Figure(f"{name}: against json-c's bare parse", ratio(rounds, "large", "bare"), "times",
                 at_most=1.5)
    yield Figure(f"{name}: against a tenth of the fields", ratio(rounds, "large", "small"), "times",
                 at_most=12)
    yield Figure(f"{name}: the same for json-c alone", ratio(rounds, "bare", "bare small"), "times")


def run():
    for write in avro, jsonschema, spark, delta, iceberg, debezium, odcs, dbt, information_schema:
        yield from measure(write)
