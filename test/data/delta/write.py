"""Writes the checkpoints in this folder.  Needs pyarrow; tests read the result."""
import json
import os

import pyarrow as pa
import pyarrow.parquet as pq

os.chdir(os.path.dirname(os.path.abspath(__file__)))

TEXT = pa.string()
SCHEMA = pa.schema([
    ("add", pa.struct([("path", TEXT), ("size", pa.int64())])),
    ("metaData", pa.struct([
        ("id", TEXT), ("name", TEXT), ("description", TEXT), ("schemaString", TEXT),
        ("partitionColumns", pa.list_(TEXT)), ("configuration", pa.map_(TEXT, TEXT))])),
])
FIELDS = [{"name": name, "type": kind, "nullable": True, "metadata": {}}
          for name, kind in [("id", "long"), ("day", "date"), ("région", "string")]]
SETTINGS = {"unset": None, **{f"delta.constraints.c{n}": f"id <> {n ** 3}" for n in range(140)}}
ACTION = {"id": "t1", "name": None, "description": "Orders",
          "schemaString": json.dumps({"type": "struct", "fields": FIELDS}),
          "partitionColumns": ["région", "day"], "configuration": SETTINGS}
FILES = [{"add": {"path": "part", "size": 1}}] * 70
ROWS = FILES + [{"metaData": {**ACTION, "configuration": list(SETTINGS.items())}}] + FILES


def write(name, rows=ROWS, **options):
    pq.write_table(pa.Table.from_pylist(rows, SCHEMA), f"{name}.parquet", store_schema=False,
                   write_statistics=False, **options)


def encoded(encoding):
    columns = ["id", "schemaString", "partitionColumns.list.element",
               "configuration.key_value.key", "configuration.key_value.value"]
    return {"use_dictionary": False, "data_page_version": "2.0",
            "column_encoding": {f"metaData.{column}": encoding for column in columns}}


write("snappy", compression="snappy", row_group_size=50)
write("gzip", compression="gzip", version="1.0")
write("lz4", compression="lz4", use_dictionary=False, data_page_size=1, write_batch_size=40)
write("zstd", compression="zstd", **encoded("DELTA_BYTE_ARRAY"))
write("plain", compression="none", **encoded("DELTA_LENGTH_BYTE_ARRAY"))
write("brotli", compression="brotli")
write("files_only", FILES)
write("two_actions", ROWS + ROWS)
with open("commit.json", "w") as commit:
    print(json.dumps({"metaData": ACTION}), file=commit)
