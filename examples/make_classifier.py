"""Write data/classifier.pb, the small frozen graph of the demo. This one script needs TensorFlow."""

from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf


def main() -> None:
    rng = np.random.default_rng(0)
    with tf.Graph().as_default() as graph, tf.Session() as session:
        hidden = tf.placeholder(tf.float32, [None, 4], name="features")
        for name, width in ("hidden", 8), ("logits", 3):
            with tf.name_scope(name):
                kernel = tf.Variable(
                    rng.normal(size=(hidden.shape[1], width)), dtype=tf.float32, name="kernel"
                )
                bias = tf.Variable(rng.normal(size=width), dtype=tf.float32, name="bias")
                hidden = tf.nn.bias_add(hidden @ kernel, bias)
                hidden = tf.nn.relu(hidden) if name == "hidden" else hidden
        tf.nn.softmax(hidden, name="probabilities")
        session.run(tf.global_variables_initializer())
        frozen = tf.graph_util.convert_variables_to_constants(
            session, graph.as_graph_def(), ["probabilities"]
        )
    Path(__file__).with_name("data").joinpath("classifier.pb").write_bytes(
        frozen.SerializeToString(deterministic=True)
    )


if __name__ == "__main__":
    main()
