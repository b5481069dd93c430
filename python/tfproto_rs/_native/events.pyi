from tfproto_rs._native.arrow import Batches
from tfproto_rs._native.records import Reading

def table(
    topic: str,
    readings: tuple[Reading, Reading],
    names: list[tuple[str, str]],
    tags: list[str] | None,
    purge: bool,
    last_only: bool,
) -> Batches: ...
