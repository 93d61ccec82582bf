"""Writes one table of every type into the directory that is its argument: as it is, and as DuckDB and pandas export it.

table.parquet has the right rows, and table.json has them for PostgreSQL.
"""

import datetime as dt
import json
import os
import sys
from decimal import Decimal

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

TEXTS = [
    "plain",
    None,
    "",
    'say "hi", then go',
    '24"',
    "tab\there",
    "two\nlines",
    "CR\r\nLF",
    "C:\\temp\\new",
    "ends, in \\",
    '{"a":"b\\"c"}',
    "\\N",
    "NULL",
    "it's {a=b}; [Zoë] 日本 😀",
    "None",
    " 1.234",
]
COLUMNS: dict[str, tuple[pa.DataType, list[object]]] = {
    "id": (pa.int64(), list(range(1, len(TEXTS) + 1))),
    "note": (pa.string(), list(TEXTS)),
    "ok": (pa.bool_(), [True, None, False]),
    "small": (pa.int32(), [7, None, -2147483648]),
    "big": (pa.int64(), [9007199254740993, None, -1]),
    "single": (pa.float32(), [0.1, None, -2.5e10]),
    "ratio": (pa.float64(), [0.30000000000000004, None, 1e-7, 1.5e300, float("-inf")]),
    "price": (pa.decimal128(12, 2), [Decimal("1234567890.10"), None, Decimal("-0.05")]),
    "day": (pa.date32(), [dt.date(2026, 1, 2), None, dt.date(1969, 12, 31)]),
    "at": (pa.timestamp("us", "UTC"), [dt.datetime(2026, 1, 2, 3, 4, 5, 678000), None, dt.datetime(1969, 12, 31, 23, 59, 59)]),
    "raw": (pa.binary(), [b"\x00\xff\\'a\n", None, b"abcd"]),
    "counts": (pa.list_(pa.int64()), [[1, None, 3], None, []]),
    "tags": (pa.list_(pa.string()), [[text, "x"] for text in TEXTS]),
    "place": (pa.struct([("n", pa.int64()), ("s", pa.string())]), [None] + [{"n": 1, "s": text} for text in TEXTS]),
    "attrs": (pa.map_(pa.string(), pa.int64()), [{"k": 1, "a b,=c": None}, None, {}]),
}

os.chdir(sys.argv[1])
values = {name: (cycle * len(TEXTS))[: len(TEXTS)] for name, (_, cycle) in COLUMNS.items()}
table = pa.table({name: pa.array(values[name], kind) for name, (kind, _) in COLUMNS.items()})
pq.write_table(table, "table.parquet")

with open("table.json", "w") as out:
    rows = [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]
    text = json.dumps(rows, default=lambda value: "\\x" + value.hex() if isinstance(value, bytes) else str(value))
    out.write(text.replace("-Infinity", '"-Infinity"'))

db = duckdb.connect(config={"autoinstall_known_extensions": False})
for name in "duckdb.csv", "duckdb.json", "duckdb.parquet":
    db.execute(f"COPY (FROM 'table.parquet') TO '{name}'")
db.execute("COPY (FROM 'table.parquet') TO 'duckdb.tsv' (DELIMITER '\t')")

frame = pd.DataFrame(values, dtype=object).astype(
    {"id": "int64", "ok": "boolean", "small": "Int32", "big": "Int64", "single": "float32", "ratio": "float64"}
)
frame["at"] = pd.to_datetime(frame["at"], utc=True)
frame.to_csv("pandas.csv", index=False)
frame.to_csv("pandas.tsv", index=False, sep="\t")
frame.drop(columns="raw").to_json("pandas.jsonl", orient="records", lines=True, date_format="iso", date_unit="us")
frame.drop(columns="attrs").to_parquet("pandas.parquet")
frame.assign(at=frame["at"].dt.tz_localize(None)).drop(columns="raw").to_excel("pandas.xlsx", index=False)
