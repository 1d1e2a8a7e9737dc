"""Writes the files in this folder.  Needs pyarrow, pandas and Polars; tests read the result."""
import os
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

os.chdir(os.path.dirname(os.path.abspath(__file__)))

IN_BOTH = [
    pa.field("id", pa.int64(), nullable=False),
    ("small", pa.uint8()),
    ("half", pa.float16()),
    ("prénom", pa.large_string()),
    ("kind", pa.dictionary(pa.int8(), pa.string())),
    ("price", pa.decimal128(9, 2)),
    ("code", pa.binary(3)),
    ("day", pa.date32()),
    ("opens", pa.time32("ms")),
    ("local", pa.timestamp("ns")),
    ("instant", pa.timestamp("us", "Europe/Paris")),
    ("wait", pa.duration("ms")),
    ("key", pa.uuid()),
    ("body", pa.json_()),
    ("flag", pa.bool8()),
    ("host", pa.opaque(pa.binary(), "inet", "PostgreSQL")),
    ("vector", pa.list_(pa.field("x", pa.float32(), nullable=False), 3)),
    ("stops", pa.list_(pa.struct([("lon", pa.float64())]))),
    ("counts", pa.map_(pa.string(), pa.int32())),
    ("nothing", pa.null()),
]
ARROW_ONLY = [
    ("view", pa.string_view()),
    ("runs", pa.run_end_encoded(pa.int16(), pa.string())),
    ("span", pa.month_day_nano_interval()),
    ("either", pa.dense_union([pa.field("a", pa.int8()), pa.field("b", pa.binary())])),
]

schema = pa.schema(IN_BOTH + ARROW_ONLY)
pa.ipc.new_file("types.arrow", schema).close()
pa.ipc.new_stream("types.arrows", schema).close()
pq.ParquetWriter("types.parquet", pa.schema(IN_BOTH)).close()

# Statistics and custom metadata both hold the word that must not reach an observation.
rows = pa.table({"word": ["swordfish"]}, metadata={"note": "swordfish"})
pq.write_table(rows, "rows.parquet")

frame = pl.DataFrame(schema={
    "id": pl.Int128,
    "size": pl.Enum(["small", "it's; große"]),
    "grid": pl.Array(pl.Int8, (2, 3)),
    "at": pl.Struct({"wait": pl.Duration("ns"), "tags": pl.List(pl.Categorical)}),
})
frame.write_ipc("polars.arrow")
frame.write_parquet("polars.parquet")

extended = pl.DataFrame(schema={"key": pl.Extension("arrow.uuid", pl.Binary),
                                "unfit": pl.Extension("arrow.bool8", pl.String)})
extended.write_ipc("extended.arrow")
extended.write_parquet("extended.parquet")

point = pa.opaque(pa.struct([("x", pa.struct([("y", pa.int8())]))]), "point", "PostgreSQL")
pq.ParquetWriter("opaque.parquet", pa.schema([("at", point), ("id", pa.int8())])).close()

for name, price in [("wide", "1234.567"), ("narrow", "1.5")]:
    batch = pd.DataFrame({
        "inferred": [Decimal(price)],
        "sparse": [Decimal(1) if name == "wide" else None],
    })
    inferred = pa.Schema.from_pandas(batch, preserve_index=False)
    pa.ipc.new_file(f"pandas_{name}.arrow", inferred).close()
    pq.ParquetWriter(f"pandas_{name}.parquet", inferred).close()
