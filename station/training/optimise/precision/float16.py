"""A graph whose convolutions run in float16, for a GPU."""

from collections.abc import Iterable, Iterator

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from station.domain import Array, CheckFailed, InputError
from station.training.optimise.precision.layers import ConvertibleLayers, drop_unused, set_nodes, tensor_values

# How many of each kind's first inputs are maps or weights. Sums over a map would overflow, and so are not here.
_VALUES = {
    "Add": 2,
    "AveragePool": 1,
    "Clip": 3,
    "Concat": 99,
    "Conv": 3,
    "MaxPool": 1,
    "Relu": 1,
    "Resize": 1,
    "Slice": 1,
}
_HIGHEST = float(np.finfo(np.float16).max) / 8


def to_float16(model: ModelProto, batches: Iterable[Array]) -> ModelProto:
    """Normalisation, the last layers and decoding stay in float32.

    ONNX Runtime's own converter passes values in float16 even between the nodes that it is told to leave.
    """
    layers, graph = ConvertibleLayers.of(model), model.graph
    halved = [node for node in graph.node if node.op_type in _VALUES and node.name in layers.body - layers.heads]
    if not halved:
        raise InputError("the model has only one layer of convolutions, so a copy would be no faster")
    _require_no_overflow(model, halved, batches)
    weights = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    taken = {name for node in halved for name in node.input[: _VALUES[node.op_type]]}
    graph.initializer.extend(
        numpy_helper.from_array(values.astype(np.float16), _half(name))
        for name, values in weights.items()
        if name in taken
    )
    names, ready = {node.name for node in halved}, {"", *weights}
    set_nodes(graph, [step for node in graph.node for step in (_halved(node, ready) if node.name in names else [node])])
    drop_unused(graph)
    return model


def _halved(node: NodeProto, ready: set[str]) -> Iterator[NodeProto]:
    """The node between casts. `ready` holds the tensors that exist in float16, and grows."""
    for place, name in enumerate(node.input[: _VALUES[node.op_type]]):
        if name not in ready:
            ready.add(name)
            yield helper.make_node("Cast", [name], [_half(name)], to=TensorProto.FLOAT16)
        node.input[place] = _half(name)
    ready.add(result := node.output[0])
    node.output[0] = _half(result)
    yield node
    yield helper.make_node("Cast", [_half(result)], [result], to=TensorProto.FLOAT)


def _half(name: str) -> str:
    return name and f"{name}_float16"


def _require_no_overflow(model: ModelProto, halved: list[NodeProto], batches: Iterable[Array]) -> None:
    """A CPU runs most float16 layers in float32, so an overflow would not show on it."""
    names = sorted({name for node in halved for name in (node.input[0], node.output[0])})
    for _, values in tensor_values(model, names, batches):
        if not (highest := np.abs(values).max()) <= _HIGHEST:
            raise CheckFailed(
                f"a layer reaches {highest:,.0f}, which is too near the limit of float16, so no model was written"
            )
