"""The detector's loss, and the matching of predicted boxes to labelled ones."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_iou, complete_box_iou_loss

_GUESSES_A_BOX = 10


class BoxPredictions(NamedTuple):
    """A detector's predictions, with one row for each cell under a batch axis. Boxes are x0, y0, x1, y1."""

    logits: Tensor
    boxes: Tensor
    centres: Tensor
    strides: Tensor


def box_loss(predictions: BoxPredictions, truths: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
    """A quality focal loss on the scores (Li et al., 2020), and an overlap loss on the matched boxes."""
    targets, wanted = torch.zeros_like(predictions.logits), torch.zeros_like(predictions.boxes)
    for n, (boxes, kinds) in enumerate(truths):
        if len(boxes):
            owner, quality = _match(predictions, n, boxes, kinds)
            targets[n].scatter_(1, kinds[owner, None], quality[:, None])
            wanted[n] = boxes[owner]
    weights = targets.amax(2)
    matched = weights > 0
    scoring = functional.binary_cross_entropy_with_logits(predictions.logits, targets, reduction="none")
    scoring = scoring * (0.1 + (predictions.logits.sigmoid() - targets).abs())
    fitting = complete_box_iou_loss(predictions.boxes[matched], wanted[matched]) * weights[matched]
    loss: Tensor = (scoring.sum() + 5 * fitting.sum()) / weights.sum().clamp(min=len(truths))
    return loss


@torch.no_grad()
def _match(predictions: BoxPredictions, n: int, boxes: Tensor, kinds: Tensor) -> tuple[Tensor, Tensor]:
    """Each cell's box, and the score that it should give. Task-aligned assignment (Feng et al., 2021)."""
    middles, halves = (boxes[:, None, :2] + boxes[:, None, 2:]) / 2, (boxes[:, None, 2:] - boxes[:, None, :2]) / 2
    # A box thinner than a cell must still have cells of its own.
    inside = ((predictions.centres - middles).abs() <= torch.maximum(halves, predictions.strides / 2)).all(2)
    overlap = box_iou(boxes, predictions.boxes[n]).clamp(min=1e-3) * inside
    fitness = predictions.logits[n].T[kinds].sigmoid().sqrt() * overlap**4
    bar = fitness.topk(min(_GUESSES_A_BOX, fitness.shape[1])).values[:, -1:]
    fitness *= fitness >= bar
    owner = (overlap * (fitness > 0)).argmax(0)
    quality = fitness / fitness.amax(1, keepdim=True).clamp(min=1e-20) * overlap.amax(1, keepdim=True)
    return owner, quality.gather(0, owner[None])[0]
