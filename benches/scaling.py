"""Time and memory of each job at its benchmark's size and at ten times that, each in a new process."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benches import inputs
from benches.checkpoints import write_checkpoint

MEASURE = """
import collections, sys, time
import numpy, pandas, pyarrow
from tfproto_rs import Example, GraphDef, RunMetadata
from tfproto_rs import checkpoint, events, examples, json_format, text_format, tfrecord
path = sys.argv[1]
def megabytes(name):
    return int(next(line for line in open("/proc/self/status") if name in line).split()[1]) / 1024
def drain(items):
    collections.deque(items, maxlen=0)
{setup}
open("/proc/self/clear_refs", "w").write("5")
before, start = megabytes("VmRSS"), time.perf_counter()
{job}
print(time.perf_counter() - start, megabytes("VmHWM") - before)
"""
READ = "data = open(path, 'rb').read()"
GRAPH = f"{READ}; graph = GraphDef.FromString(data)"
MESSAGES = "drain(each.SerializeToString() for each in tfrecord.read(path, Example))"
COLUMNS = "drain(examples.read_arrow(path).batches())"
# Each job's input, what is made before the timing, and the work. Joined messages and joined files are valid.
JOBS = {
    "graph: decode, read every node, encode": (
        "graph.pb",
        READ,
        "graph = GraphDef.FromString(data); drain(node.op for node in graph.node); graph.SerializeToString()",
    ),
    "graph: set every node's device, encode": (
        "graph.pb",
        GRAPH,
        "for node in graph.node: node.device = '/device:GPU:0'\ngraph.SerializeToString()",
    ),
    "graph: encode with deterministic=True": (
        "graph.pb",
        GRAPH,
        "graph.SerializeToString(deterministic=True)",
    ),
    "trace: decode, encode": ("trace.pb", READ, "RunMetadata.FromString(data).SerializeToString()"),
    "weights: decode, encode": ("weights.pb", READ, "GraphDef.FromString(data).SerializeToString()"),
    "weights: a bare copy of the bytes": ("weights.pb", READ, "bytes(memoryview(data))"),
    "graph: text print and parse": (
        "graph.pb",
        GRAPH,
        "text_format.Parse(text_format.MessageToString(graph), GraphDef())",
    ),
    "graph: JSON print and parse": (
        "graph.pb",
        GRAPH,
        "json_format.Parse(json_format.MessageToJson(graph), GraphDef())",
    ),
    **{
        f"{name}: decode, encode": (f"{name}.tfrecord", "", MESSAGES)
        for name in ("tabular", "tokens", "embedding")
    },
    **{f"{name}: read_arrow": (f"{name}.tfrecord", "", COLUMNS) for name in inputs.EXAMPLE_COUNTS},
    "tabular: read and write": (
        "tabular.tfrecord",
        "",
        "examples.write(f'{path}.out', examples.read_arrow(path))",
    ),
    "events.scalars": (
        "log/events.out.tfevents.1700000000.host",
        "",
        "drain(events.scalars(path).batches())",
    ),
}


def measure(setup: str, job: str, path: Path) -> list[float]:
    """The seconds and the megabytes of the quickest of three runs."""
    command = [sys.executable, "-c", MEASURE.format(setup=setup, job=job), str(path)]
    runs = (subprocess.run(command, check=True, capture_output=True).stdout.split() for _ in range(3))
    return min([float(figure) for figure in run] for run in runs)


def print_row(title: str, small: list[float], large: list[float]) -> None:
    print(
        f"| {title} | {small[0] * 1e3:.0f} | {large[0] * 1e3:.0f} | {small[1]:.0f} | {large[1]:.0f} |",
        flush=True,
    )


def main() -> None:
    if sys.platform != "linux" or not (inputs.FOLDER / "checkpoint").exists():
        raise SystemExit("this suite needs Linux, and the inputs that the other suites make")
    print("\n### Ten times the size\n\n| Work | ms | ms at 10x | MiB | MiB at 10x |\n|---|--:|--:|--:|--:|")
    for title, (name, setup, job) in JOBS.items():
        content, results = (inputs.FOLDER / name).read_bytes(), []
        with (
            tempfile.TemporaryDirectory(dir=inputs.FOLDER) as folder,
            Path(folder, "input").open("wb") as file,
        ):
            for more in 1, 9:
                file.writelines([content] * more)
                file.flush()
                os.fsync(file.fileno())  # or the disk would be at work during the timing
                results.append(measure(setup, job, Path(file.name)))
        print_row(title, *results)
    with tempfile.TemporaryDirectory(dir=inputs.FOLDER) as folder:
        write_checkpoint(Path(folder), 640)
        os.sync()
        prefixes = inputs.FOLDER / "checkpoint/model", Path(folder, "model")
        results = [measure("", "drain(checkpoint.load(path).values())", prefix) for prefix in prefixes]
    print_row("checkpoint: each tensor in turn", *results)


if __name__ == "__main__":
    main()
