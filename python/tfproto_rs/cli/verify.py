"""`tfproto verify`."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfproto_rs import _sources, checkpoint, events, json_format, load, text_format
from tfproto_rs._native.records import RecordIterator
from tfproto_rs.cli.kinds import Kind, class_named, kinds_of
from tfproto_rs.cli.output import print_json, printable, with_progress
from tfproto_rs.errors import DataLossError
from tfproto_rs.message import DecodeError

_DAMAGE = (DataLossError, DecodeError, FileNotFoundError, text_format.ParseError, json_format.ParseError)


def _fault(error: Exception) -> dict[str, Any]:
    text = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else str(error)
    return {"error": text, **{name: getattr(error, name, None) for name in ("record", "offset")}}


def _record_file(file: _sources.File, type_name: str | None) -> dict[str, Any]:
    damage: list[dict[str, Any]] = []

    def note(error: Exception) -> bool:
        damage.append(_fault(error))
        return True

    records: RecordIterator[Any] = RecordIterator(
        _sources.reading([file], "auto", tolerates=note), class_named(type_name)
    )
    count = 0
    while True:
        try:
            for _ in records:
                count += 1
            return {"path": file[0], "records": count, "damage": damage}
        except DecodeError as error:
            note(error)


def _bundle(path: str) -> dict[str, Any]:
    bundle, damage = checkpoint.load(path)._bundle, []
    for name in with_progress(bundle.entries, "tensor"):
        try:
            bundle.verify(name)
        except _DAMAGE as error:
            damage.append(_fault(error))
    return {"path": bundle.prefix, "tensors": len(bundle.entries), "damage": damage}


def _guarded(path: str, kind: Kind, type_name: str | None) -> dict[str, Any]:
    try:
        if kind == "checkpoint":
            return _bundle(path)
        return {"path": path, "type": load(path, class_named(type_name)).DESCRIPTOR.full_name, "damage": []}
    except _DAMAGE as error:
        return {"path": path, "damage": [_fault(error)]}


def _check(path: str, kind: Kind, type_name: str | None) -> Iterator[dict[str, Any]]:
    if kind == "parquet":
        raise ValueError(f"{path}: verify does not read Parquet")
    if kind == "records":
        yield from (_record_file(file, type_name) for file in _sources.find_files(path))
    elif kind == "logs":
        yield from (_record_file((str(file), str(file)), "Event") for _, file in events._find(path))
    else:
        # A folder may hold older checkpoints than its latest.
        indexes = sorted(map(str, Path(path).glob("*.index"))) if kind == "checkpoint" else []
        yield from (_guarded(each, kind, type_name) for each in indexes or [path])


def run(options: Namespace) -> int:
    results = []
    for path, kinds in [(path, kinds_of(path)) for path in options.paths]:
        for result in (result for kind in kinds for result in _check(path, kind, options.type)):
            results.append(result | {"ok": not result["damage"]})
            if not options.json:
                found = [f"{result[unit]} {unit}" for unit in ("records", "tensors") if unit in result]
                verdict = [
                    "DAMAGED" if result["damage"] else "ok",
                    *found,
                    *filter(None, [result.get("type")]),
                ]
                print(printable(f"{result['path']}: {', '.join(verdict)}"))
                for fault in result["damage"]:
                    print(f"  {printable(fault['error'])}")
    sound = all(result["ok"] for result in results)
    if options.json:
        print_json({"ok": sound, "files": results})
    return 0 if sound else 1
