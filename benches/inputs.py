"""The seeded workloads. Real TensorFlow writes them once, into target/bench."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

ROOT = Path(__file__).parent.parent
FOLDER = ROOT / "target/bench"
CORPUS = ROOT.parent / "shared/corpus"
EXAMPLE_COUNTS = {"tabular": 100_000, "tokens": 40_000, "embedding": 25_000, "image": 2_000}


def tensorflow() -> Any:
    import tensorflow

    return tensorflow


def cached(name: str, write: Callable[[Path], object]) -> Path:
    """The file or folder `name`, which `write` makes at the path that it is given."""
    path = FOLDER / name
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"partial-{os.getpid()}-{name}")
        write(partial)
        partial.rename(path)
    return path


def _training_graph() -> tuple[Any, Any]:
    """Residual blocks with layer normalisation, trained by Adam, and one training step."""
    tf = tensorflow().compat.v1
    with tf.Graph().as_default() as graph:
        tf.set_random_seed(0)
        hidden = tf.placeholder_with_default(tf.ones([4, 8]), [None, 8], name="features")
        for block in range(99):
            with tf.variable_scope(f"encoder/block_{block}"):
                mean, variance = tf.nn.moments(hidden, [1], keepdims=True)
                normal = (hidden - mean) * tf.rsqrt(variance + 1e-6) * tf.get_variable("gamma", [8])
                dense = tf.nn.bias_add(
                    normal @ tf.get_variable("kernel", [8, 8]), tf.get_variable("bias", [8])
                )
                hidden += tf.nn.relu(dense)
        step = tf.train.AdamOptimizer().minimize(tf.reduce_mean(tf.square(hidden)))
        tf.global_variables_initializer()
    return graph, step


def _write_graph(path: Path) -> None:
    path.write_bytes(_training_graph()[0].as_graph_def(add_shapes=True).SerializeToString())


def _write_trace(path: Path) -> None:
    tf, (graph, step) = tensorflow().compat.v1, _training_graph()
    metadata = tf.RunMetadata()
    with tf.Session(graph=graph) as session:
        session.run("init")
        session.run(step, options=tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE), run_metadata=metadata)
    path.write_bytes(metadata.SerializeToString())


def _write_weights(path: Path) -> None:
    tf, rng = tensorflow().compat.v1, np.random.default_rng(0)
    with tf.Graph().as_default() as graph:
        hidden = tf.placeholder(tf.float32, [None, 512])
        for _ in range(100):
            hidden = tf.nn.relu(hidden @ tf.constant(rng.random((512, 512), np.float32)))
    path.write_bytes(graph.as_graph_def().SerializeToString())


def model_file(name: str) -> Path:
    """ "graph", "trace" or "weights"."""
    return cached(
        f"{name}.pb", {"graph": _write_graph, "trace": _write_trace, "weights": _write_weights}[name]
    )


def example_rows(name: str, count: int) -> Iterator[dict[str, list[Any]]]:
    """Each Example's features as lists of ints, floats or bytes."""
    rng = np.random.default_rng(0)
    for index in range(count):
        label = [int(rng.integers(2))]
        if name == "tabular":
            floats = {
                f"I{column}": [value] for column, value in enumerate(rng.random(13, np.float32).tolist())
            }
            words = {
                f"C{column}": [b"%08x" % word] for column, word in enumerate(rng.integers(2**32, size=26))
            }
            yield {"label": label, **floats, **words}
        elif name == "tokens":
            length = int(rng.integers(64, 513))
            ids = rng.integers(1, 30_000, length).tolist() + [0] * (512 - length)
            yield {"input_ids": ids, "mask": [1] * length + [0] * (512 - length), "label": label}
        elif name == "embedding":
            yield {"id": [index], "vector": rng.random(1024, np.float32).tolist()}
        else:
            yield {"image": [rng.bytes(100_000)], "label": label}


def example_of(row: dict[str, list[Any]]) -> Any:
    """Builds an Example as TensorFlow's users do."""
    train = tensorflow().train

    def feature(values: list[Any]) -> Any:
        if isinstance(values[0], bytes):
            return train.Feature(bytes_list=train.BytesList(value=values))
        if isinstance(values[0], float):
            return train.Feature(float_list=train.FloatList(value=values))
        return train.Feature(int64_list=train.Int64List(value=values))

    return train.Example(
        features=train.Features(feature={key: feature(values) for key, values in row.items()})
    )


def example_file(name: str) -> Path:
    def write(path: Path) -> None:
        with tensorflow().io.TFRecordWriter(str(path)) as writer:
            for row in example_rows(name, EXAMPLE_COUNTS[name]):
                writer.write(example_of(row).SerializeToString())

    return cached(f"{name}.tfrecord", write)


def example_records(name: str, count: int) -> list[bytes]:
    dataset = tensorflow().data.TFRecordDataset(str(example_file(name))).batch(count)
    return list(next(iter(dataset)).numpy())
