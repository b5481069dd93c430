"""`tfproto convert`."""

import csv
import io
import json
import os
import warnings
import zipfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tfproto_rs import RunMetadata, StepStats, checkpoint, events, examples, load, save, tfrecord, timeline
from tfproto_rs._extras import require
from tfproto_rs._files import PendingFile
from tfproto_rs._message_files import format_by_name
from tfproto_rs.cli.kinds import Kind, class_named, kinds_of
from tfproto_rs.cli.output import print_json, with_progress
from tfproto_rs.streams import ArrowStream

_ROW_GROUP_BYTES = 32 << 20
_SAFETENSORS_TYPES = {
    "bool",
    "float16",
    "bfloat16",
    "float32",
    "float64",
    "complex64",
    "float8_e4m3fn",
    "float8_e5m2",
}
_SAFETENSORS_TYPES |= {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}


def _message(options: Namespace) -> None:
    message = load(options.input, class_named(options.type))
    is_trace = isinstance(message, RunMetadata | StepStats)
    if options.to == "trace" or (
        options.to is None and is_trace and format_by_name(Path(options.output)) == "json"
    ):
        if not is_trace:
            raise ValueError(f"{options.input} is a {type(message).__name__}, not a RunMetadata")
        with PendingFile(options.output) as file:
            file.write(timeline.chrome_trace(message).encode())
    else:
        save(message, options.output, options.to)


def _write_parquet(stream: ArrowStream, output: str) -> None:
    arrow, parquet = require("pyarrow", "arrow"), require("pyarrow.parquet", "arrow")
    with PendingFile(output) as file, parquet.ParquetWriter(file, stream.schema) as writer:
        batches, size = [], 0
        for batch in stream.batches():
            batches.append(batch)
            if (size := size + batch.nbytes) >= _ROW_GROUP_BYTES:
                writer.write_table(arrow.Table.from_batches(batches))
                batches, size = [], 0
        writer.write_table(arrow.Table.from_batches(batches, stream.schema))


def _records_to_parquet(options: Namespace) -> None:
    require("pyarrow", "arrow")
    schema = examples.infer_schema(options.input, scalars=not options.raw, strings=not options.raw)
    if not schema.names and any(True for _ in tfrecord.read(options.input)):
        raise ValueError(f"{options.input}: the records have no features, so Parquet would have no rows")
    _write_parquet(examples.read_arrow(options.input, schema=schema), options.output)


def _copy_records(options: Namespace) -> None:
    if options.shards is not None:
        raise ValueError("--shards applies when Parquet is converted to records")
    with tfrecord.Writer(options.output) as writer:
        for record in tfrecord.read(options.input):
            writer.write(record)


def _parquet_to_records(options: Namespace) -> list[str]:
    arrow, parquet = require("pyarrow", "arrow"), require("pyarrow.parquet", "arrow")
    with parquet.ParquetFile(options.input, buffer_size=1 << 20, pre_buffer=False) as file:
        # pandas stores an unnamed index as a column.
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        schema = arrow.schema([file.schema_arrow.field(name) for name in names])
        batches = with_progress(file.iter_batches(1024, columns=names), "batch")
        return examples.write(
            options.output, arrow.RecordBatchReader.from_batches(schema, batches), shards=options.shards
        )


def _log_table(options: Namespace) -> ArrowStream:
    if options.topic == "hparams":
        return events.hparams(options.input)
    table: ArrowStream = getattr(events, options.topic)(
        options.input, options.tags, restarts=options.restarts
    )
    return table


def _csv_cell(value: object) -> object:
    """A spreadsheet would run text that starts as a formula does."""
    if isinstance(value, str) and value.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r", "\n")):
        return f"'{value}"
    return json.dumps(value) if isinstance(value, list) else value


def _logs_to_csv(options: Namespace) -> None:
    if options.topic == "images":
        raise ValueError("images do not fit in CSV: convert them to .parquet")
    table = _log_table(options)
    with PendingFile(options.output) as file, io.TextIOWrapper(file, "utf-8", newline="") as text:
        writer = csv.writer(text)
        writer.writerow(map(_csv_cell, table._schema.names))
        writer.writerows(map(_csv_cell, row) for row in table._rows())


def _arrays(options: Namespace, fits: Callable[[str], bool]) -> Iterator[tuple[str, Any]]:
    """The tensors that `fits` passes by their NumPy type's name. A warning lists the others."""
    weights = checkpoint.load(options.input, names=options.names)
    kinds = {
        name: str(dtype) for name, dtype in weights.dtypes.items() if name != checkpoint.OBJECT_GRAPH_KEY
    }
    kept = [
        name for name, kind in kinds.items() if kind not in ("object", "variant", "resource") and fits(kind)
    ]
    if left := sorted(kinds.keys() - kept):
        listed = ", ".join(f"{name} ({kinds[name].replace('object', 'string')})" for name in left)
        warnings.warn(f"{options.output} cannot hold, and lacks: {listed}", stacklevel=1)
    return ((name, weights[name]) for name in with_progress(kept, "tensor"))


def _checkpoint_to_npz(options: Namespace) -> None:
    with PendingFile(options.output) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in _arrays(options, lambda _: True):
            if array.dtype.type.__module__ != "numpy":
                # An .npy file cannot name ml_dtypes' types. These hold every value of them.
                array = array.astype(np.int8 if "int" in array.dtype.name else np.float32)
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _checkpoint_to_safetensors(options: Namespace) -> None:
    library = require("safetensors.numpy", "safetensors")
    with PendingFile(options.output) as file:
        file.write(library.save(dict(_arrays(options, _SAFETENSORS_TYPES.__contains__))))


_CONVERSIONS: dict[tuple[Kind, str], Callable[[Namespace], list[str] | None]] = {
    ("message", "binary"): _message,
    ("message", "text"): _message,
    ("message", "json"): _message,
    ("message", "trace"): _message,
    ("records", "parquet"): _records_to_parquet,
    ("records", "tfrecord"): _copy_records,
    ("parquet", "tfrecord"): _parquet_to_records,
    ("logs", "csv"): _logs_to_csv,
    ("logs", "parquet"): lambda options: _write_parquet(_log_table(options), options.output),
    ("checkpoint", "npz"): _checkpoint_to_npz,
    ("checkpoint", "safetensors"): _checkpoint_to_safetensors,
}


def _format_of(output: str, main: Kind) -> str:
    suffixes = [suffix.lower().lstrip(".") for suffix in Path(output).suffixes]
    if suffixes and suffixes[-1] in ("parquet", "pq", "csv", "npz", "safetensors"):
        return suffixes[-1].replace("pq", "parquet")
    by_name = format_by_name(Path(output))
    named_as_records = any(suffix.startswith("tfr") for suffix in suffixes)
    unnamed = (
        main in ("records", "parquet") and by_name == "binary" and suffixes[-1:] not in (["jsonl"], ["pb"])
    )
    return "tfrecord" if named_as_records or unnamed else by_name


def run(options: Namespace) -> int:
    kinds = kinds_of(options.input)
    wanted = options.to or _format_of(options.output, kinds[0])
    convert = next((_CONVERSIONS[kind, wanted] for kind in kinds if (kind, wanted) in _CONVERSIONS), None)
    if convert is None:
        possible = ", ".join(target for kind, target in _CONVERSIONS if kind in kinds)
        raise ValueError(f"{options.input} converts to {possible}, but {options.output} would be {wanted}")
    if not os.path.isdir(folder := os.path.dirname(options.output) or ".") and "://" not in options.output:
        raise FileNotFoundError(2, "no such folder", folder)
    written = convert(options) or [options.output]
    if options.json:
        print_json({"written": written})
    return 0
