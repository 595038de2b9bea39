"""Adjusting a graph's weights so that it loses less accuracy in int8. Both steps follow Nagel et al., ICCV 2019."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from onnx import ModelProto, NodeProto, numpy_helper

from station.domain.arrays import Array
from station.training.optimise.precision.layers import tensor_values

_MOST_RAISED = 16
_WEIGHT_STEPS = 64


def balance(model: ModelProto, batches: Sequence[Array]) -> None:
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

    That is free where it takes each channel alone. Otherwise its weights pay for it, so they go half way.
    """
    alone = [weights[each.input[1]].shape[1] == 1 for each in consumers]
    highest = peaks.max() or 1
    factors = (highest / np.maximum(peaks, highest / _MOST_RAISED)) ** (1 if all(alone) else 0.5)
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
