"""Fitting the appearance check of each new model to its good images."""

from collections.abc import Sequence

from station.datasets import Sample
from station.datasets.scores import part_key
from station.quality.appearance import (
    FIT_FOLDS,
    MAX_FIT_IMAGES,
    fit_appearance_check,
    good_regions_in,
    save_appearance_check,
)
from station.recipe import picture_hash
from station.system import ProgressListener
from station.training.proposal.proposed_recipe import ProposedRecipe
from station.training.run.plan import TrainingSplit


def add_appearance_checks(
    splits: Sequence[TrainingSplit],
    samples: Sequence[Sample],
    proposal: ProposedRecipe,
    progress: ProgressListener,
    *,
    slim: bool,
) -> str:
    """Add a check to each split's exported model. Gives a note on the check of the model that is delivered."""
    good = sorted((sample for sample in samples if sample.good), key=lambda sample: sample.digest)[: 2 * MAX_FIT_IMAGES]
    layout, picture = proposal.view.layout, picture_hash(proposal.region, colour=proposal.view.colour)
    # The training set has left out a grey image for a colour view, and has said so.
    good = [sample for sample in good if sample.layout.colour or not layout.colour]
    progress.begin("Fitting the appearance check", len(splits))
    regions = {
        sample: good_regions_in(
            sample.read(layout), part_key(sample), sample.image.name, proposal.view, proposal.region, proposal.shading
        )
        for sample in good
    }
    notes = []
    for split in splits:
        own = [each for sample in good if sample not in split.held_out for each in regions[sample]]
        # A slim copy keeps its original's check, so that the two differ only in the network.
        if slim and split.teacher and (inherited := split.teacher.files.appearance_for(picture)):
            save_appearance_check(inherited.read(), proposal.region, split.folder)
            notes.append("The appearance check is that of the original model.")
        elif len(own) >= FIT_FOLDS:
            fit = fit_appearance_check(own)
            save_appearance_check(fit.check.to_bytes(), proposal.region, split.folder)
            notes.append(f"The model has an appearance check. {fit.as_text()}")
        else:
            notes.append(
                f"There is no appearance check yet, as it takes {FIT_FOLDS} good images. The release will fit it."
            )
        progress.advance()
    return notes[0]
