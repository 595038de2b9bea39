"""Pruning channels from a trained network, and refitting the remaining ones to make up for them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from station.training.optimise.slim.cuts import ChannelCut

N = TypeVar("N", bound=nn.Module)

_CHUNK = 8
_RIDGE = 1e-4
_TINY = 1e-3


@dataclass(frozen=True)
class KeptChannels:
    """Which of a layer's outputs stay. Each is divided by its spread, so that one learning rate suits all layers."""

    indices: Tensor
    spread: Tensor

    def of(self, maps: Tensor) -> Tensor:
        return maps[:, self.indices.to(maps.device)] / self.spread.to(maps.device)[:, None, None]


def prune(
    network: N, cuts: Sequence[ChannelCut], images: Tensor, importance: Callable[[N, Tensor], Tensor]
) -> tuple[N, Mapping[str, KeptChannels]]:
    """Prune a `network` that has no batch norms. `images` are normalised, and should show defects and good surface."""
    outputs: dict[str, list[Tensor]] = defaultdict(list)
    covariances, importances = _statistics(network, images, outputs, importance)
    targets = {name: torch.cat(maps) for name, maps in outputs.items()}
    kept: dict[str, KeptChannels] = {}
    for cut in cuts:
        indices = _most_informative(cut.width, [(covariances[name], importances[name]) for name in cut.readers])
        kept |= dict.fromkeys(cut.writers, _kept(indices, [targets[name] for name in cut.writers]))
    previous = ""
    for name, layer in ((name, network.get_submodule(name)) for name in targets):
        if isinstance(layer, nn.Conv2d) and layer.groups > 1 and previous in kept:
            kept[name] = _kept(kept[previous].indices, [targets[name]])
        previous = name

    def refit(name: str, layer: nn.Conv2d, inputs: tuple[Tensor]) -> None:
        _refit(layer, inputs[0], kept[name].of(targets[name]) if name in kept else targets[name])

    pruned = deepcopy(network)
    with torch.no_grad(), before_each_convolution(pruned, refit):
        importance(pruned, images)
    return pruned.requires_grad_(), kept


@contextmanager
def before_each_convolution(
    network: nn.Module, hook: Callable[[str, nn.Conv2d, tuple[Tensor]], object]
) -> Iterator[None]:
    with ExitStack() as hooks:
        for name, layer in network.named_modules():
            if isinstance(layer, nn.Conv2d):
                hooks.enter_context(layer.register_forward_pre_hook(partial(hook, name)))
        yield


def _statistics(
    network: N, images: Tensor, outputs: Mapping[str, list[Tensor]], importance: Callable[[N, Tensor], Tensor]
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """For each layer's input: how its channels vary together, and how much an error in them moves the scores."""
    covariances: dict[str, Tensor] = defaultdict(partial(torch.zeros, ()))
    importances = deepcopy(covariances)
    inputs: dict[str, Tensor] = {}

    def note(name: str, layer: nn.Conv2d, given: tuple[Tensor]) -> Tensor:
        outputs[name].append(layer.forward(given[0].detach()))
        inputs[name] = given[0].view_as(given[0])  # a tensor of its own, for this reader's gradient alone
        return inputs[name]

    with before_each_convolution(network, note):
        for chunk in images.split(_CHUNK):
            gradients = torch.autograd.grad(importance(network, chunk.clone().requires_grad_()), list(inputs.values()))
            for (name, maps), gradient in zip(inputs.items(), gradients, strict=True):
                values, slopes = (each.detach().transpose(0, 1).flatten(1) for each in (maps, gradient))
                covariances[name] = covariances[name] + values.cov().double()
                importances[name] = importances[name] + (slopes @ slopes.T).double()
    return covariances, importances


def _most_informative(width: int, readers: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
    """Choose channels one by one. Each is the one that best predicts what the earlier ones leave unexplained."""
    residuals = [(each.clone(), weight, 1e-6 * each.diagonal().mean()) for each, weight in readers]
    chosen: list[int] = []
    for _ in range(width):
        gains = torch.stack(
            [
                (weight @ residual * residual).sum(0) / (residual.diagonal() + floor)
                for residual, weight, floor in residuals
            ]
        )
        gains[:, chosen] = -1
        chosen.append(best := int(gains.sum(0).argmax()))
        for residual, _, floor in residuals:
            residual -= residual[best].outer(residual[best]) / (residual[best, best] + floor)
    return torch.tensor(sorted(chosen))


def _kept(indices: Tensor, summands: Sequence[Tensor]) -> KeptChannels:
    variance = torch.stack([maps[:, indices].var((0, 2, 3)) for maps in summands]).sum(0)
    return KeptChannels(indices, variance.sqrt() + _TINY)


def _refit(layer: nn.Conv2d, inputs: Tensor, target: Tensor) -> None:
    """Fit a layer by least squares to the inputs that it now gets, so it also corrects the errors of earlier layers."""
    if layer.groups > 1:
        layer.groups = inputs.shape[1]

    def by_group(maps: Tensor) -> Tensor:
        return maps.reshape(len(maps), layer.groups, maps.shape[1] // layer.groups, -1).permute(1, 2, 0, 3).flatten(2)

    squares = products = torch.zeros(())
    for given, wanted in zip(inputs.split(_CHUNK), target.split(_CHUNK), strict=True):
        patches = functional.unfold(given, layer.kernel_size, padding=layer.kernel_size[0] // 2, stride=layer.stride)
        terms = functional.pad(by_group(patches), (0, 0, 0, 1), value=1)
        squares = squares + (terms @ terms.mT).double()
        products = products + (terms @ by_group(wanted).mT).double()
    ridge = _RIDGE * target[:, 0].numel() * torch.eye(squares.shape[-1])
    solution = torch.linalg.solve(squares + ridge, products).mT.float().flatten(0, 1)
    layer.weight = nn.Parameter(solution[:, :-1].reshape(len(solution), -1, *layer.kernel_size).contiguous())
    layer.bias = nn.Parameter(solution[:, -1].clone())
