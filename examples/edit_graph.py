"""Report a frozen graph's ops, put its nodes on the CPU, drop its Identity ops, and write it back.

python examples/edit_graph.py examples/data/classifier.pb edited.pb
"""

import argparse
from collections import Counter

from tfproto_rs import GraphDef, load, save


def remove_identities(graph: GraphDef) -> int:
    """Bypass each Identity that only hands a constant on to other nodes, and return how many there were."""
    constants = {node.name for node in graph.node if node.op == "Const"}
    used = {name for node in graph.node for name in node.input}
    sources = {
        node.name: node.input[0]
        for node in graph.node
        if node.op == "Identity" and len(node.input) == 1 and node.input[0] in constants and node.name in used
    }
    for index in reversed(range(len(graph.node))):
        node = graph.node[index]
        if node.name in sources:
            del graph.node[index]
        for position, name in enumerate(node.input):
            control, source = "^" * name.startswith("^"), name.lstrip("^").removesuffix(":0")
            if source in sources:
                node.input[position] = control + sources[source]
    return len(sources)


def main() -> None:
    parser = argparse.ArgumentParser(description="Edit a frozen graph.")
    parser.add_argument("graph")
    parser.add_argument("output")
    options = parser.parse_args()

    graph = load(options.graph, GraphDef)
    print(f"{options.graph}: {len(graph.node)} nodes")
    for op, count in Counter(node.op for node in graph.node).most_common():
        print(f"{count:6}  {op}")

    removed = remove_identities(graph)
    for node in graph.node:
        node.device = "/device:CPU:0"
    save(graph, options.output)
    print(f"{options.output}: {len(graph.node)} nodes on the CPU, {removed} Identity ops removed")


if __name__ == "__main__":
    main()
