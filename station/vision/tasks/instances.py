"""The task `instances`: the model draws a box around each defect, and outlines the defect in it."""

from station.vision.model_spec import ModelOutput, ModelSpec
from station.vision.tasks.boxes import BoxesTask
from station.vision.tasks.task import TrialRun

_MASK_RCNN_SIDES = (14, 28, 56)
_COARSEST_IMAGE_MASK = 4


class InstancesTask(BoxesTask):
    """The model gives what a model for boxes gives, and a mask for each box."""

    name = "instances"
    outputs = (*BoxesTask.outputs, "masks")
    output_keys = (*BoxesTask.output_keys, "masks")
    ultralytics_task = "segment"
    label_shape = "outline"
    metrics = ("pixel_iou", "average_precision")

    def complete_output(self, trial: TrialRun, spec: ModelSpec) -> ModelOutput:
        output = super().complete_output(trial, spec)
        if output.layout == "yolo" or output.masks:
            return output
        # A mask of the whole image, squeezed into its box, would make the defect far too small.
        masks = self.output(trial.outputs, "masks", spec)
        rows, columns = masks.shape[-2:] if masks.ndim > 1 else (0, 0)
        if rows != columns or (rows not in _MASK_RCNN_SIDES and rows * _COARSEST_IMAGE_MASK >= min(trial.image.shape)):
            raise ValueError(
                f"the model's masks have {columns}x{rows} values. If each covers the whole input, as in torchvision, "
                "set output.masks in the manifest to image. If each covers only its box, set it to box"
            )
        return output
