"""A graph in int8, as quantise and dequantise nodes, which ONNX Runtime and OpenVINO both fuse."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import onnx
from onnx import GraphProto, ModelProto, helper
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

from station.domain.arrays import Array
from station.training.optimise.precision.balancing import balance
from station.training.optimise.precision.layers import ConvertibleLayers, drop_unused, set_nodes

_KINDS = ["Add", "AveragePool", "Clip", "Concat", "Conv", "MaxPool", "Relu", "Resize", "Slice"]


def to_int8(model: ModelProto, batches: Sequence[Array]) -> ModelProto:
    """Each layer's range is the widest that it has on `batches`: a clipped peak could be a defect."""
    layers = ConvertibleLayers.of(model)
    balance(model, batches)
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
    _keep_digits(copy.graph, layers.heads)
    _look_up_in_int8(copy.graph)
    drop_unused(copy.graph)
    return copy


def _keep_digits(graph: GraphProto, heads: frozenset[str]) -> None:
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
