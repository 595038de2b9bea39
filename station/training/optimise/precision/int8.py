"""Converting a graph to int8, as quantise and dequantise nodes, which ONNX Runtime and OpenVINO both fuse."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, NodeProto, helper, numpy_helper
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

from station.domain import Array
from station.training.optimise.precision.layers import ConvertibleLayers, drop_unused, set_nodes, tensor_values

_KINDS = ["Add", "AveragePool", "Clip", "Concat", "Conv", "MaxPool", "Relu", "Resize", "Slice"]
_MAX_RAISED = 16
_WEIGHT_STEPS = 64


def to_int8(model: ModelProto, batches: Sequence[Array]) -> ModelProto:
    """Each layer's range is the widest that it has on `batches`: a clipped peak could be a defect."""
    layers = ConvertibleLayers.of(model)
    _balance(model, batches)
    feeds = ({model.graph.input[0].name: batch} for batch in batches)
    with TemporaryDirectory() as folder, _quietly():
        quantize_static(
            model,
            path := Path(folder, "int8.onnx"),
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            quant_format=QuantFormat.QDQ,
            op_types_to_quantize=_KINDS,
            nodes_to_quantize=sorted(layers.body),
            per_channel=True,
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
            # Without VNNI, a CPU adds pairs of products in 16 bits. Weights of 7 bits cannot overflow that.
            reduce_range=True,
        )
        copy = onnx.load(path)
    _keep_heads_in_float(copy.graph, layers.heads)
    _look_up_in_int8(copy.graph)
    drop_unused(copy.graph)
    return copy


def _keep_heads_in_float(graph: GraphProto, heads: frozenset[str]) -> None:
    """Rounded to 256 steps, the last layer's scores would tie, and stop at the highest that calibration saw."""
    makers = {name: node for node in graph.node for name in node.output}
    exact = {name for node in graph.node if node.name in heads for name in node.output}
    for node in graph.node:
        rounding = makers.get(node.input[0]) if node.op_type == "DequantizeLinear" else None
        if rounding and rounding.op_type == "QuantizeLinear" and rounding.input[0] in exact:
            node.CopyFrom(helper.make_node("Identity", rounding.input[:1], node.output, node.name))


def _look_up_in_int8(graph: GraphProto) -> None:
    """A taught segmenter looks its pixels up in a table. Rounding the table spares a pass over the image in floats."""
    makers = {name: node for node in graph.node for name in node.output}
    for node in graph.node:
        lookup = makers.get(node.input[0]) if node.op_type == "QuantizeLinear" else None
        rows = makers.get(lookup.input[0]) if lookup and lookup.op_type == "GatherElements" else None
        if lookup and rows and rows.op_type == "Expand":
            table, spread = f"{rows.name}_table", f"{rows.name}_rows"
            steps = [
                helper.make_node("QuantizeLinear", [rows.input[0], *node.input[1:]], [table]),
                helper.make_node("Expand", [table, rows.input[1]], [spread]),
                helper.make_node("GatherElements", [spread, lookup.input[1]], node.output),
            ]
            steps[-1].attribute.extend(lookup.attribute)
            set_nodes(graph, [step for each in graph.node for step in (steps if each.name == node.name else [each])])
            return


@contextmanager
def _quietly() -> Iterator[None]:
    """The quantiser gives advice through the root logger."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)


def _balance(model: ModelProto, batches: Sequence[Array]) -> None:
    """Adjust the weights so that they lose less accuracy in int8. Both steps follow Nagel et al., ICCV 2019."""
    graph, users = model.graph, defaultdict(list)
    for node in graph.node:
        for name in node.input:
            users[name].append(node)
    weights = {each.name: numpy_helper.to_array(each) for each in graph.initializer if len(users[each.name]) == 1}
    layers = {node.name: node for node in graph.node if _is_plain(node, weights)}
    peaks, means = _statistics(model, sorted({node.input[0] for node in layers.values()}), batches)
    for producer, tensor in _links(layers, users):
        if tensor not in (output.name for output in graph.output):
            means[tensor] *= _equalise(producer, users[tensor], peaks[tensor], weights)
    for node in layers.values():
        _round(node, means[node.input[0]], weights)
    for each in graph.initializer:
        if each.name in weights and weights[each.name].dtype.kind == "f":
            values = weights[each.name].astype(numpy_helper.to_array(each).dtype)
            each.CopyFrom(numpy_helper.from_array(values, each.name))


def _is_plain(node: NodeProto, weights: Mapping[str, Array]) -> bool:
    """A convolution, over all channels or over each alone, with weights and a bias of its own."""
    if node.op_type != "Conv" or len(node.input) < 3 or not all(name in weights for name in node.input[1:]):
        return False
    shape, groups = weights[node.input[1]].shape, next((each.i for each in node.attribute if each.name == "group"), 1)
    return len(shape) == 4 and (groups == 1 or shape[:2] == (groups, 1))


def _statistics(
    model: ModelProto, tensors: Sequence[str], batches: Sequence[Array]
) -> tuple[dict[str, Array], dict[str, Array]]:
    """Each channel's peak and mean."""
    peaks, means = defaultdict(list), defaultdict(list)
    for name, values in tensor_values(model, tensors, batches):
        peaks[name].append(np.abs(values).max((0, 2, 3)))
        means[name].append(values.mean((0, 2, 3)))
    return {name: np.max(peaks[name], 0) for name in tensors}, {name: np.mean(means[name], 0) for name in tensors}


def _links(layers: Mapping[str, NodeProto], users: Mapping[str, list[NodeProto]]) -> Iterator[tuple[NodeProto, str]]:
    """Each layer whose result, perhaps through a ReLU, goes only to other layers."""
    for node in layers.values():
        tensor = node.output[0]
        if [each.op_type for each in users[tensor]] == ["Relu"]:
            tensor = users[tensor][0].output[0]
        if users[tensor] and all(each.name in layers for each in users[tensor]):
            yield node, tensor


def _equalise(producer: NodeProto, consumers: Sequence[NodeProto], peaks: Array, weights: dict[str, Array]) -> Array:
    """A map's channels share 256 steps, so faint ones are raised here and lowered again in the next layer.

    That costs nothing if the next layer takes each channel alone. Otherwise its weights lose accuracy, so the
    channels are raised only half way.
    """
    alone = [weights[each.input[1]].shape[1] == 1 for each in consumers]
    highest = peaks.max() or 1
    factors = (highest / np.maximum(peaks, highest / _MAX_RAISED)) ** (1 if all(alone) else 0.5)
    weights[producer.input[1]] = weights[producer.input[1]] * factors[:, None, None, None]
    weights[producer.input[2]] = weights[producer.input[2]] * factors
    for consumer in consumers:
        weights[consumer.input[1]] = weights[consumer.input[1]] / _by_input(factors, weights[consumer.input[1]])
    return np.asarray(factors)


def _round(node: NodeProto, means: Array, weights: dict[str, Array]) -> None:
    """Rounded weights shift each channel's mean, which its bias takes back."""
    exact = weights[node.input[1]]
    step = np.maximum(np.abs(exact).max((1, 2, 3), keepdims=True), 1e-20) / _WEIGHT_STEPS
    rounded = weights[node.input[1]] = np.round(exact / step) * step
    weights[node.input[2]] = weights[node.input[2]] - ((rounded - exact) * _by_input(means, exact)).sum((1, 2, 3))


def _by_input(values: Array, kernel: Array) -> Array:
    """One value for each input channel, shaped to go with the kernel."""
    return values[:, None, None, None] if kernel.shape[1] == 1 else values[None, :, None, None]
