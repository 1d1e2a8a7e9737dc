"""Wide schemas in each outside format. A writer gives a document, then any JSON that it quotes."""
import json
import struct

SQL_TYPES = ["bigint", "text", "double precision", "boolean", "numeric(12,2)", "timestamptz"]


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


def odcs_yaml(count):
    return ["apiVersion: v3.1.0\nschema:\n  - name: wide\n    properties:\n" + "".join(
        f"      - name: {name}\n        physicalType: {kind}\n"
        f"        required: {compact(not nullable)}\n"
        for _, name, kind, nullable in columns(count, SQL_TYPES))]


def pandas(count):
    types = [{"type": "integer"}, {"type": "string", "extDtype": "str"}, {"type": "number"},
             {"type": "boolean"}, {"type": "number", "extDtype": "decimal128(12, 2)[pyarrow]"},
             {"type": "datetime", "tz": "UTC"}]
    return [compact({"fields": [{"name": name, **kind}
                                for _, name, kind, _ in columns(count, types)]})]


def polars(count):
    types = ["Int64", "String", "Float64", "Boolean", "Decimal(precision=12, scale=2)",
             "Datetime(time_unit='us', time_zone='UTC')"]
    return [compact({name: kind for _, name, kind, _ in columns(count, types)})]


def flat_table(*slots):
    """A FlatBuffers table after its vtable, and where it starts. A slot is a number, None, or
    such a pair."""
    vtable = struct.pack(f"<{2 + len(slots)}H", 4 + 2 * len(slots), 4 + 4 * len(slots),
                         *(0 if slot is None else 4 + 4 * i for i, slot in enumerate(slots)))
    vtable += bytes(-len(vtable) % 4)
    return vtable + flat_words(len(vtable), slots), len(vtable)


def flat_words(first, slots):
    """A word, then one for each slot, then what those point to."""
    words, parts, end = [first], [], 4 + 4 * len(slots)
    for slot in slots:
        if isinstance(slot, tuple):
            words.append(end + slot[1] - 4 * len(words))
            parts.append(slot[0])
            end += len(slot[0])
        else:
            words.append(slot or 0)
    return struct.pack(f"<{len(words)}I", *words) + b"".join(parts)


def flat_string(text):
    return struct.pack("<I", len(text)) + text.encode() + bytes(4 - len(text) % 4), 0


def arrow(count):
    """An IPC stream of one Schema message. The numbers are those of Schema.fbs."""
    types = [(2, flat_table(64, 1)), (5, flat_table()), (3, flat_table(2)), (6, flat_table()),
             (7, flat_table(12, 2)), (10, flat_table(2, flat_string("UTC")))]
    fields = [flat_table(flat_string(name), nullable, *kind)
              for _, name, kind, nullable in columns(count, types)]
    message, start = flat_table(4, 1, flat_table(None, (flat_words(count, fields), 0)))
    message += bytes((4 + len(message)) % 8)
    return [struct.pack("<iII", -1, 4 + len(message), 4 + start) + message]


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def avro_container(count):
    """A data file's header: a map of one entry, then the sync marker."""
    schema = avro(count)[0].encode()
    return [b"Obj\x01\x02\x16avro.schema" + varint(2 * len(schema)) + schema + bytes(17)]


def thrift_struct(fields):
    """In the compact protocol. A field is an int32, a string, or a wire type and its bytes."""
    out, last = b"", 0
    for number, value in sorted(fields.items()):
        if isinstance(value, int):
            value = 5, varint(2 * value)
        elif isinstance(value, str):
            value = 8, varint(len(value)) + value.encode()
        out += bytes([(number - last) << 4 | value[0]]) + value[1]
        last = number
    return out + b"\0"


def parquet(count):
    """A file without row groups. The numbers are those of parquet.thrift."""
    types = [{1: 2}, {1: 6, 6: 0}, {1: 5}, {1: 0}, {1: 2, 6: 5, 7: 2, 8: 12}, {1: 2, 6: 10}]
    nodes = thrift_struct({4: "wide", 5: count}) + b"".join(
        thrift_struct({**kind, 3: nullable, 4: name})
        for _, name, kind, nullable in columns(count, types))
    footer = thrift_struct({1: 2, 2: (9, b"\xfc" + varint(count + 1) + nodes), 3: (6, b"\0"),
                            4: (9, b"\x0c")})
    return [b"PAR1" + footer + struct.pack("<I", len(footer)) + b"PAR1"]
