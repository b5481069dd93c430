"""Timing two sides in turn, and printing the ratios."""

import gc
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """The best seconds of each side. `floor` is the ratio to reach, if there is one."""

    name: str
    peer: float
    ours: float
    floor: float | None = None


def seconds(work: Callable[[], object]) -> float:
    """Time one call, freeing its result included."""
    gc.collect()
    # Collections then pass over what exists already, which is most of a second with TensorFlow loaded.
    gc.freeze()
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def race(
    name: str,
    peer: Callable[[], object],
    ours: Callable[[], object],
    floor: float | None = None,
    rounds: int = 9,
) -> Row:
    """Time the sides in turn and keep each one's best. The caller has compared their answers."""
    times = [(seconds(peer), seconds(ours)) for _ in range(rounds)]
    return Row(name, min(pair[0] for pair in times), min(pair[1] for pair in times), floor)


def require_same(name: str, peer: object, ours: object) -> None:
    if peer != ours:
        raise SystemExit(f"{name}: the two sides give different answers")


def print_table(title: str, peer: str, rows: list[Row]) -> None:
    print(f"\n### {title}\n\n| Work | {peer}, ms | tfproto_rs, ms | Ratio | Floor |\n|---|--:|--:|--:|--:|")
    for row in rows:
        ratio = row.peer / row.ours
        floor = "" if row.floor is None else f"{row.floor:g}{' (missed)' if ratio < row.floor else ''}"
        print(
            f"| {row.name} | {row.peer * 1e3:.3f} | {row.ours * 1e3:.3f} | {ratio:.2f} | {floor} |",
            flush=True,
        )
