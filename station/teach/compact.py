"""The compact segmentation network: 0.3 M parameters, sized for a line PC with no GPU."""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
SIZE_MULTIPLE = 32


def _block(inputs: int, outputs: int, kernel: int = 1, groups: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


class CompactNet(nn.Module):
    """MobileNetV4 cut after stride 16, under a thin feature pyramid.

    Its last four blocks run at half size, which quarters their cost and doubles what they can see.
    "Is this a defect?" and "which one?" have a head each, because under a single softmax
    the small classes vanish.
    """

    def __init__(self, classes: int, *, pretrained: bool) -> None:
        super().__init__()
        backbone = timm.create_model(BACKBONE, pretrained=pretrained, in_chans=1)
        stages = backbone.get_submodule("blocks")
        stem = [backbone.get_submodule(name) for name in ("conv_stem", "bn1")]
        self.down4 = nn.Sequential(*stem, stages.get_submodule("0"))
        self.down8 = stages.get_submodule("1")
        last = list(stages.get_submodule("2").children())
        self.down16 = nn.Sequential(*last[:2])
        self.down32 = nn.Sequential(nn.AvgPool2d(2), *last[2:])
        self.side4, self.side8 = _block(32, 16), _block(64, 32)
        self.side16, self.side32 = _block(96, 32), _block(96, 32)
        self.merge8 = _block(32, 32, 3)
        self.narrow = _block(32, 16)
        self.merge4 = nn.Sequential(_block(16, 16, 3, groups=16), _block(16, 16))
        self.defect = nn.Conv2d(16, 4, 1)
        self.classes = nn.Conv2d(32, classes, 1)
        # Nearly every pixel is good; starting there keeps the first steps from wrecking the backbone.
        self.defect.bias = nn.Parameter(torch.full((4,), -4.0))

    def forward(self, image: Tensor, mean: Tensor) -> tuple[Tensor, Tensor]:
        """Defect logits at stride 2 and class logits at stride 8, whatever the exposure."""
        at4 = self.down4(image * (3 / mean) - 3)
        at8 = self.down8(at4)
        at16 = self.down16(at8)
        at16 = self.side16(at16) + _doubled(self.side32(self.down32(at16)))
        at8 = self.merge8(self.side8(at8) + _doubled(at16))
        at4 = self.merge4(self.side4(at4) + _doubled(self.narrow(at8)))
        return functional.pixel_shuffle(self.defect(at4), 2), self.classes(at8)
