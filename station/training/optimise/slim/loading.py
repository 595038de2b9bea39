"""From a taught model's ONNX file back to a network that can be trained."""

from collections.abc import Sequence

import onnx
import torch
from onnx.numpy_helper import to_array
from torch import nn

from station.domain import InputError
from station.training.export.onnx_export import TorchRunner
from station.training.networks.backbone import Backbone
from station.training.networks.classifier import Classifier
from station.training.networks.network import CompactNetwork
from station.training.networks.table import COMPACT_NETWORKS
from station.training.optimise.slim.networks import slim_network_for
from station.training.optimise.slim.pruning import before_each_convolution
from station.vision.models import ModelFiles, differing_outputs

_FURTHER_RATES = (2e-4, 6e-4)
_NEW_CLASS_OFFSET = 2


def load_compact_network(files: ModelFiles) -> CompactNetwork:
    """The network of a model that can be slimmed."""
    slim_network_for(files)
    return _load(files).requires_grad_(False)


def can_train_further(files: ModelFiles) -> bool:
    """Whether it is a compact network as `station teach` made it, and no slim or int8 copy."""
    try:
        return files.manifest.task in COMPACT_NETWORKS and bool(_load(files))
    except InputError:
        return False


def load_for_training(files: ModelFiles, classes: Sequence[str]) -> CompactNetwork:
    """The model's network for these classes. A new class starts with a low score everywhere."""
    network = _load(files)
    for layer in network.class_layers():
        for name, weights in list(layer.named_parameters()):
            unknown = weights.mean(0) - (_NEW_CLASS_OFFSET if name == "bias" else 0)
            rows = [weights[network.classes.index(kind)] if kind in network.classes else unknown for kind in classes]
            setattr(layer, name, nn.Parameter(torch.stack(rows).detach()))
    if isinstance(network, Classifier) and network.classes != list(classes):
        network.use_classes(classes)
    network.classes = list(classes)
    # Without batch norms, the usual rates would destroy what it has learned.
    network.learning_rates = _FURTHER_RATES
    return network


def _load(files: ModelFiles) -> CompactNetwork:
    """Rebuild a model's network. It has no batch norms, because the export merged them into the convolutions."""
    manifest, graph = files.manifest, onnx.load_from_string(files.read()).graph
    backbone = Backbone(pretrained=False, channels=3 if manifest.input.needs_colour else 1)
    network = COMPACT_NETWORKS[manifest.task](manifest.classes, backbone).eval()
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.BatchNorm2d):
                setattr(parent, name, getattr(child, "act", nn.Identity()))
    stored = {tensor.name: torch.tensor(to_array(tensor)) for tensor in graph.initializer}
    found = [
        [stored.get(name, torch.empty(0)) for name in node.input[1:]] for node in graph.node if node.op_type == "Conv"
    ]
    # An older classifier has one heat map for all classes, as a new one has before its last step of training.
    if isinstance(network, Classifier) and found and len(found[-1][0]) > 1:
        network.spots[-1] = nn.Conv2d(32, len(network.defects), 1)
    layers = _in_running_order(network)
    refusal = _refusal(
        files, "Teach one with --network compact. This one is another network, or is from another program"
    )
    if manifest.precision != "float32":
        raise _refusal(files, f"This is a copy in {manifest.precision}. Slim its original, and copy the result")
    if [layer.kernel_size for layer in layers] == [each[0].shape[2:] for each in found] and any(
        len(each[0]) < layer.out_channels for layer, each in zip(layers, found, strict=True)
    ):
        raise _refusal(files, "This one is slim already. The command station model copy may make it faster still")
    if [layer.weight.shape for layer in layers] != [each[0].shape for each in found]:
        raise refusal
    for layer, tensors in zip(layers, found, strict=True):
        layer.weight, layer.bias = map(nn.Parameter, tensors)
    if not manifest.reference or differing_outputs(TorchRunner.of(network, manifest), manifest, manifest.reference):
        raise refusal
    return network


def _refusal(files: ModelFiles, why: str) -> InputError:
    return InputError(f"{files.onnx}: only a compact model can be slimmed. {why}")


def _in_running_order(network: CompactNetwork) -> list[nn.Conv2d]:
    ran: list[nn.Conv2d] = []
    with before_each_convolution(network, lambda _name, layer, _inputs: ran.append(layer)):
        network(torch.zeros(1, network.channels, 64, 64))
    return ran
