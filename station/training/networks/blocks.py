"""Layers that several networks use."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import Conv2dNormActivation

from station.training.networks.backbone import MOBILENET, Backbone

_CANDIDATES = 1000


def brightness(image: Tensor) -> Tensor:
    """Each image's mean over all of its channels."""
    return image.mean((1, 2, 3), keepdim=True).clamp(min=1)


def conv_block(
    inputs: int, outputs: int, kernel: int = 1, groups: int = 1, *, stride: int = 1, dilation: int = 1
) -> nn.Sequential:
    block: nn.Sequential = Conv2dNormActivation(inputs, outputs, kernel, stride, groups=groups, dilation=dilation)
    return block


def separable(channels: int, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(conv_block(channels, channels, kernel, groups=channels), conv_block(channels, channels))


def upsample(coarse: Tensor, odd: Tensor | None = None) -> Tensor:
    """Double a map's size, and crop it to the finer map if that may be `odd`. A crop slows ONNX Runtime down."""
    fine = functional.interpolate(coarse, scale_factor=2.0)
    return fine if odd is None else fine[:, :, : odd.shape[2], : odd.shape[3]]


def logit_layer(inputs: int, outputs: int, bias: float = -4.0) -> nn.Conv2d:
    """A last layer that starts by calling everything good, so that the first steps do not spoil the backbone."""
    convolution = nn.Conv2d(inputs, outputs, 1)
    convolution.bias = nn.Parameter(convolution.weight.new_full((outputs,), bias))
    return convolution


def top_boxes(boxes: Tensor, scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The likeliest of one image's boxes, with their scores and classes. `scores` has a column for each class."""
    scores, labels = scores.max(1)
    # A traced graph must work out the count anew for each size of image.
    count = torch.ones_like(labels).sum().clamp(max=_CANDIDATES)
    top, order = scores.topk(count)  # type: ignore[arg-type]
    return boxes[order], top, labels[order]


class MobileNetTrunk(nn.Module):
    """MobileNetV4-small's features at strides 4, 8, 16 and 32.

    The `short` trunk drops the last stage. It runs the four blocks before that at half size instead,
    which quarters their cost and doubles what they can see.
    """

    pretrained_name = MOBILENET

    def __init__(self, backbone: Backbone, *, short: bool = False) -> None:
        super().__init__()
        whole = backbone.create()
        stem = [whole.get_submodule(name) for name in ("conv_stem", "bn1")]
        stages = [nn.Sequential(*stage.children()) for stage in whole.get_submodule("blocks").children()]
        self.down4, self.down8 = nn.Sequential(*stem, *stages[0]), stages[1]
        self.down16, self.down32 = stages[2], stages[3]
        if short:
            blocks = list(stages[2])
            self.down16 = nn.Sequential(*blocks[:2])
            self.down32 = nn.Sequential(nn.AvgPool2d(2, ceil_mode=True, count_include_pad=False), *blocks[2:])
        self.widths = (32, 64, 96, 96 if short else 128)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        at4 = self.down4(image)
        at8 = self.down8(at4)
        at16 = self.down16(at8)
        return at4, at8, at16, self.down32(at16)
