"""Which taught model each slim one learns from."""

from collections.abc import Iterable

from station.datasets.sample import Sample
from station.domain.errors import InputError
from station.quality.evaluation.held_out import ModelCandidate, model_candidates
from station.vision.models.model_files import ModelFiles


def teacher_for(taught: ModelFiles, held_out: Iterable[Sample]) -> ModelCandidate:
    """A student knows what its teacher saw, so that must be none of the parts that will measure it."""
    digests = {sample.digest for sample in held_out}
    for candidate in (candidates := model_candidates(taught)):
        if candidate.seen is not None and digests.isdisjoint(candidate.seen):
            return candidate
    folds = ", ".join(each.fold for each in candidates if each.fold)
    options = f"--check-folds (it has folds {folds})" if folds else "--hold-out (it has no fold models)"
    raise InputError(
        f"{taught.onnx.parent}: holds no model that is known not to have seen the parts to be held out; "
        f"give the images, --part-pattern and {options} that it was taught with, or only pictures of new parts"
    )
