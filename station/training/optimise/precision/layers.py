"""Which nodes of a graph may lose precision: its convolutions and what lies between them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from onnx import GraphProto, ModelProto, NodeProto, helper

from station.config import InferenceConfig
from station.domain import Array, InputError
from station.vision.runtimes import open_session


@dataclass(frozen=True)
class ConvertibleLayers:
    """The names of the nodes that may lose precision. `heads` are the last convolutions of the `body`.

    Before the body comes normalisation, whose sums would overflow. After it comes decoding, which needs all digits.
    """

    body: frozenset[str]
    heads: frozenset[str]

    @classmethod
    def of(cls, model: ModelProto) -> "ConvertibleLayers":
        """Gives each node a name of its own."""
        nodes = list(model.graph.node)
        for number, node in enumerate(nodes):
            node.name = f"{node.op_type}_{number}"
        convolutions = {node.name for node in nodes if node.op_type == "Conv"}
        if not convolutions:
            raise InputError("the model has no convolutions, so a copy would be no faster")
        after = _reached((node, node.input, node.output) for node in nodes)
        before = _reached((node, node.output, node.input) for node in reversed(nodes))
        return cls(frozenset(convolutions | (after & before)), frozenset(convolutions - before))


def _reached(steps: Iterable[tuple[NodeProto, Sequence[str], Sequence[str]]]) -> set[str]:
    """The nodes that a convolution's values reach, going from each node's first tensors to its second."""
    tensors: set[str] = set()
    reached = set()
    for node, source, target in steps:
        if node.op_type != "Shape" and not tensors.isdisjoint(source):
            reached.add(node.name)
        if node.name in reached or node.op_type == "Conv":
            tensors.update(name for name in target if name)
    return reached


def tensor_values(model: ModelProto, tensors: Sequence[str], batches: Iterable[Array]) -> Iterator[tuple[str, Array]]:
    """The values that these tensors take for each batch."""
    if not tensors:
        return
    probe = ModelProto()
    probe.CopyFrom(model)
    del probe.graph.output[:]
    probe.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in tensors)
    session = open_session(probe.SerializeToString(), InferenceConfig())
    for batch in batches:
        yield from zip(tensors, session.run(None, {model.graph.input[0].name: batch}), strict=True)


def set_nodes(graph: GraphProto, nodes: Sequence[NodeProto]) -> None:
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer))


def drop_unused(graph: GraphProto) -> None:
    needed = {output.name for output in graph.output}
    for place, node in reversed(list(enumerate(graph.node))):
        if needed.isdisjoint(node.output):
            del graph.node[place]
        else:
            needed.update(_taken_by(node))
    needed.update(each.name for each in graph.input)
    for place, weights in reversed(list(enumerate(graph.initializer))):
        if weights.name not in needed:
            del graph.initializer[place]


def _taken_by(node: NodeProto) -> set[str]:
    """A branch or a loop takes tensors from around it without listing them."""
    inner = (each for attribute in node.attribute for each in attribute.g.node)
    return set(node.input).union(*map(_taken_by, inner))
