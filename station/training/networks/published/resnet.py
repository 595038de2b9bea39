"""The ResNet under four of the networks, and the feature pyramid over it."""

from collections import OrderedDict
from collections.abc import Sequence

import timm
from torch import Tensor, nn
from torchvision.ops import FeaturePyramidNetwork

from station.training.networks.backbone import Backbone

_DEEPEST_PRETRAINED = 50


class Resnet(nn.Module):
    """A ResNet that gives the levels C1 to C5: the stem's features, and those of the four stages.

    ResNet-101 is ResNet-50 with 17 more units in its third stage. It starts from ResNet-50's weights, with those
    units passing their input on unchanged, so that one download serves both.
    """

    def __init__(self, backbone: Backbone, depth: int | None, *, pooling: bool = True) -> None:
        super().__init__()
        self.depth = backbone.depth or depth or _DEEPEST_PRETRAINED
        self.pretrained_name = f"resnet{min(self.depth, _DEEPEST_PRETRAINED)}.tv_in1k"
        whole = backbone.create(self.pretrained_name)
        if self.depth > _DEEPEST_PRETRAINED:
            weights, whole = whole.state_dict(), timm.create_model(f"resnet{self.depth}", in_chans=backbone.channels)
            whole.load_state_dict(weights, strict=False)
        self.stem = nn.Sequential(*map(whole.get_submodule, ("conv1", "bn1", "act1")))
        self.pool = whole.get_submodule("maxpool") if pooling else nn.Identity()
        self.stages = nn.ModuleList(whole.get_submodule(f"layer{n}") for n in (1, 2, 3, 4))
        self.widths: list[int] = [level["num_chs"] for level in whole.feature_info]  # type: ignore[union-attr]

    def forward(self, image: Tensor) -> list[Tensor]:
        levels = [self.stem(image)]
        for n, stage in enumerate(self.stages):
            levels.append(stage(levels[-1] if n else self.pool(levels[-1])))
        return levels

    @property
    def first_layers(self) -> list[nn.Module]:
        return [self.stem, self.stages[0]]


class FeaturePyramid(nn.Module):
    """torchvision's feature pyramid: 256 channels wide over ResNet-50 and -101, and 64 over ResNet-18."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.out_channels = widths[-1] // 8
        self.levels = FeaturePyramidNetwork(list(widths), self.out_channels)

    def forward(self, features: Sequence[Tensor]) -> list[Tensor]:
        return list(self.levels(OrderedDict((str(n), level) for n, level in enumerate(features))).values())
