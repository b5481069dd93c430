"""What a path holds, and the message type to read it with."""

import contextlib
import os
import re
import zlib
from pathlib import Path
from typing import Any, Literal, TypeAlias

from tfproto_rs import Event, Message, _message_files, _sources, events, message_class
from tfproto_rs._native import messages as native_messages
from tfproto_rs._native.records import starts_with_record

Kind: TypeAlias = Literal["message", "records", "logs", "checkpoint", "parquet"]

_RECORD_NAME = re.compile(r"\.tfr(ecords?)?\b|^tf_serving_warmup_requests$", re.IGNORECASE)
_CHECKPOINT_NAME = re.compile(r"\.(index|data-\d{5}-of-\d{5})$")


def _in_folder(folder: Path) -> list[Kind]:
    if _message_files.saved_model_file(folder):
        return ["message", "checkpoint"] if any(folder.glob("variables/variables.*")) else ["message"]
    kinds: list[Kind] = []
    if any(events.is_event_file(os.path.basename(path)) for path in _sources.walk(str(folder))):
        kinds.append("logs")
    if (folder / "checkpoint").is_file() or any(folder.glob("*.data-*-of-*")):
        kinds.append("checkpoint")
    return kinds or ["records"]


def _holds_records(head: bytes) -> bool:
    with contextlib.suppress(zlib.error):
        return starts_with_record(head) or starts_with_record(
            zlib.decompressobj(32 + 15).decompress(head, 12)
        )
    return False


def kinds_of(name: str) -> list[Kind]:
    """A SavedModel or a training folder holds two kinds. The main one comes first."""
    path = Path(name)
    if path.is_dir():
        return _in_folder(path)
    if Path(f"{name}.index").is_file() or _CHECKPOINT_NAME.search(name):
        return ["checkpoint"]
    if not path.is_file():
        if path.exists() or "://" in name or re.search(r"[*?[]", name):
            return ["records"]
        path.stat()
    with path.open("rb") as file:
        head = file.read(1 << 12)
        file.seek(max(0, path.stat().st_size - 8))
        tail = file.read()
    if events.is_event_file(path.name):
        return ["logs"]
    if _holds_records(head):
        return ["records"]
    if head.startswith(b"PAR1"):
        return ["parquet"]
    if _RECORD_NAME.search(path.name):
        return ["records"]
    if path.name == "checkpoint":
        return ["message", "checkpoint"]
    return ["checkpoint"] if tail == _message_files.TABLE_MAGIC else ["message"]


def class_named(name: str | None) -> Any:
    """By full name, or by the end of one if only one ends so."""
    if name is None:
        return None
    names = native_messages.message_names()
    found = [each for each in names if each in (name, f"tensorflow.{name}")]
    found = found or [each for each in names if each.endswith(f".{name}")]
    if len(found) != 1:
        raise ValueError(
            f"--type {name} could be {' or '.join(found)}" if found else f"no message type is named {name}"
        )
    return message_class(found[0])


def record_class(path: str, type_name: str | None) -> type[Message] | None:
    """The type of a file's records, or None for Examples and SequenceExamples."""
    if type_name is None and os.path.basename(path) == "tf_serving_warmup_requests":
        type_name = "tensorflow.serving.PredictionLog"
    named: type[Message] | None = class_named(type_name)
    return named or (Event if events.is_event_file(os.path.basename(path)) else None)
