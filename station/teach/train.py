"""The training loop and its loss."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from station.teach.compact import CompactNet
from station.teach.crops import UNKNOWN, Crops, Example

BATCH = 16
LEARNING_RATE = 1.5e-3
_HARDEST = 8


@dataclass(frozen=True)
class Training:
    steps: int
    seed: int
    pretrained: bool


def train(examples: Sequence[Example], classes: int, training: Training, on_step: Callable[[], None]) -> CompactNet:
    """Train a network, on a GPU if there is one, and return the running average of its weights."""
    steps = training.steps
    torch.manual_seed(training.seed)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network = CompactNet(classes, pretrained=training.pretrained)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(max(0.0, 1 - 10 / steps)), use_buffers=True)
    optimiser = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, LEARNING_RATE, total_steps=steps, pct_start=0.08, cycle_momentum=False
    )
    crops = Crops(examples, training.seed)
    for _ in range(steps):
        images, means, labels = (torch.from_numpy(array).to(device) for array in crops.batch(BATCH))
        defect, kinds = network(images[:, None], means.view(-1, 1, 1, 1))
        optimiser.zero_grad()
        torch.autograd.backward(_defect_loss(defect, labels) + 0.3 * _class_loss(kinds, labels))
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        optimiser.step()
        schedule.step()
        average.update_parameters(network)
        on_step()
    network.load_state_dict(average.module.state_dict())
    return network.cpu().eval()


def _defect_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Pixel losses for the outline, and peak losses because a verdict hangs on the highest score."""
    known = (labels != UNKNOWN)[:, None].float()
    truth = functional.avg_pool2d((labels > 0)[:, None] * known, 2)
    # People draw outlines loosely, so a score close beside a defect is no false alarm.
    near = functional.max_pool2d(functional.max_pool2d(truth, (1, 9), 1, (0, 4)), (9, 1), 1, (4, 0))
    logits, truth, near, known = (t.flatten(1) for t in (logits, truth, near, functional.avg_pool2d(known, 2)))

    pixels = functional.binary_cross_entropy_with_logits(logits, truth, known)
    false_peaks = logits.masked_fill(near > 0, -20).topk(_HARDEST).values
    loss = 2 * pixels + functional.softplus(false_peaks).mean()

    defective = (truth > 0.5).sum(1) >= _HARDEST // 2
    if defective.any():
        scores, truth = (logits.sigmoid() * known)[defective], truth[defective]
        dice = 1 - (2 * (scores * truth).sum(1) + 1) / (scores.sum(1) + truth.sum(1) + 1)
        true_peaks = logits[defective].masked_fill(truth <= 0.5, -20).topk(_HARDEST // 2).values
        loss = loss + dice.mean() + 0.3 * functional.softplus(-true_peaks).mean()
    return loss


def _class_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy on defect cells only, with each crop counting once whatever its defect's size."""
    defects = labels.masked_fill(labels == UNKNOWN, 0).float()
    cells = functional.max_pool2d(defects, labels.shape[-1] // logits.shape[-1]).long() - 1
    losses = functional.cross_entropy(logits, cells, ignore_index=-1, reduction="none", label_smoothing=0.05)
    counts = (cells >= 0).sum((1, 2))
    return (losses.sum((1, 2)) / counts.clamp(min=1)).sum() / (counts > 0).sum().clamp(min=1)
