"""How many of the trunk's channels a slim network keeps. Widths are multiples of 8, as the processor's vectors are."""

from collections.abc import Sequence
from dataclasses import dataclass

AT4, AT8 = "trunk.down4.3.conv", "trunk.down8.1.conv"
AT16, AT32 = "trunk.down16.0.pw_proj.conv", "trunk.down32.0.pw_proj.conv"


@dataclass(frozen=True)
class ChannelCut:
    """One place to prune: the sum that the `writers` give and the `readers` take is cut to `width` channels."""

    width: int
    writers: Sequence[str]
    readers: Sequence[str]


def short_trunk(at4: Sequence[str], at8: Sequence[str], coarse: Sequence[str]) -> list[ChannelCut]:
    """The arguments name the layers outside the trunk that read its features."""
    blocks = {"down16.0": 96, "down16.1": 96} | {f"down32.{n}": 128 for n in range(1, 5)}
    return [*_first_layers(at4, at8), *_stage(80, blocks, coarse)]


def whole_trunk(at8: Sequence[str], at16: Sequence[str], at32: Sequence[str]) -> list[ChannelCut]:
    return [
        *_first_layers([], at8),
        *_stage(64, {f"down16.{n}": 96 for n in range(6)}, [*at16, "trunk.down32.0.pw_exp.conv"]),
        *_stage(80, {f"down32.{n}": 128 for n in range(6)}, at32),
    ]


def _first_layers(at4: Sequence[str], at8: Sequence[str]) -> list[ChannelCut]:
    """Those at stride 4 have nothing to spare."""
    return [
        ChannelCut(16, ["trunk.down4.0"], ["trunk.down4.2.conv"]),
        ChannelCut(32, ["trunk.down4.2.conv"], [AT4]),
        ChannelCut(32, [AT4], ["trunk.down8.0.conv", *at4]),
        ChannelCut(64, ["trunk.down8.0.conv"], [AT8]),
        ChannelCut(48, [AT8], ["trunk.down16.0.pw_exp.conv", *at8]),
    ]


def _stage(width: int, inner_widths: dict[str, int], readers: Sequence[str]) -> list[ChannelCut]:
    """Blocks that widen their input, narrow it again, and add that to what the first of them gave."""
    widening, narrowing = ([f"trunk.{block}.{end}.conv" for block in inner_widths] for end in ("pw_exp", "pw_proj"))
    inner = zip(inner_widths.values(), widening, narrowing, strict=True)
    return [ChannelCut(width, narrowing, [*readers, *widening[1:]]), *(ChannelCut(n, [a], [b]) for n, a, b in inner)]
