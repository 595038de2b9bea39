import numpy as np
import pytest

from station.config.station_file import InferenceConfig
from station.datasets.sample import MarkedDefect
from station.domain.frame import Frame
from station.domain.result import Verdict
from station.inspection.pipeline import Pipeline
from station.recipe.loading import load_recipe
from station.system.image_files import write_image
from station.system.stopwatch import Stopwatch
from station.training.anomaly import fitting
from station.training.batches import whole_regions
from station.training.data.example import TrainingExample
from station.training.data.scales import shrinking_notes
from station.training.networks import classifier
from station.training.networks.table import COMPACT_NETWORKS, PUBLISHED_NETWORKS
from station.vision.model_spec import ModelInput
from tests.kit import plate
from tests.training.plates import RecordingListener, labelled_plates, train

NETWORKS = [*COMPACT_NETWORKS.values(), *PUBLISHED_NETWORKS.values()]


pytestmark = pytest.mark.usefixtures("short_fitting")


def strips(folder, size, pits):
    """An image for each entry of `pits`, which is the place of a pit of 10 px or None."""
    for n, place in enumerate(pits):
        (own := folder / ("pit" if place else "good")).mkdir(parents=True, exist_ok=True)
        write_image(own / f"{n}.bmp", plate(*size, *[(*place, 10, 10, 30)] if place else [], seed=n))
    return folder


def assert_finds_a_pit(result, size, place):
    pipeline = Pipeline(load_recipe(result.plan.recipe_file), InferenceConfig())
    good, bad = (
        pipeline.inspect({"top": Frame(plate(*size, *marks, seed=99))}, Stopwatch())
        for marks in ([], [(*place, 10, 10, 30)])
    )
    assert good.score < 0.5 and bad.verdict == Verdict.REJECT
    x, y, width, height = bad.defects[0].box
    assert x <= place[0] + 5 <= x + width and y <= place[1] + 5 <= y + height and max(width, height) < 100


def test_an_anomaly_model_finds_a_small_pit_in_a_region_of_two_tiles(tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "_MAX_PIXELS", 200_000)
    result = train(strips(tmp_path / "data", (3960, 128), [None] * 3), tmp_path)
    assert result.manifest.input.scale == 1
    assert_finds_a_pit(result, (3960, 128), (3300, 60))


def test_a_classifier_learns_small_pits_in_large_regions_from_class_names_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(whole_regions, "_LARGEST_WHOLE", 200 * 200)
    monkeypatch.setattr(classifier, "_TILE", 256)
    monkeypatch.setattr(classifier.Classifier, "side", 96)
    data = strips(tmp_path / "data", (400, 160), [None] * 3 + [(30, 40), (210, 120), (350, 70)])

    result = train(data, tmp_path, steps=120, batch=8)

    assert result.manifest.input == ModelInput(width=256, height=160, fit="tiles")
    assert_finds_a_pit(result, (1200, 160), (1010, 50))


def region_with(*marks, label="pit"):
    return TrainingExample(np.broadcast_to(np.uint8(100), (3000, 4000)), 100, label, "one", marks)


@pytest.mark.parametrize("network", NETWORKS)
def test_no_network_shrinks_a_rare_small_defect_away(network):
    examples = [region_with(MarkedDefect("dent", (0, 0, 900, 900)))] * 50 + [
        region_with(MarkedDefect("pit", (0, 0, 5, 5)))
    ]
    spec = network.usual_input(examples)
    assert (spec.scale, spec.resizes) == (1, False)


@pytest.mark.parametrize("network", [classifier.Classifier, PUBLISHED_NETWORKS["resnet-et"]])
def test_a_classifier_shrinks_only_where_the_labels_show_large_defects(network):
    dent = region_with(MarkedDefect("dent", (0, 0, 900, 900)))
    assert [network.usual_input([dent, *others]).scale for others in ([], [region_with()])] == [0.25, 1]


def test_a_batch_of_large_regions_has_the_usual_size():
    sampler = whole_regions.MontageSampler([region_with(MarkedDefect("pit", (0, 0, 5, 5)))], 2, 96, 1024)
    assert [example.image.shape for example in sampler.batch(np.random.default_rng(0))] == [(96, 96)] * 2


def test_shrinking_is_told_before_training(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        train(
            labelled_plates(tmp_path / "data", count=6),
            tmp_path,
            progress=(progress := RecordingListener(1)),
            scale=0.5,
        )

    assert any("at 50% of its size" in note and "--scale 1" in note for note in progress.notes)
    assert "at 64% of its size" in shrinking_notes(ModelInput(width=320, height=320), [(300, 300), (500, 200)])[0]
    assert shrinking_notes(ModelInput(width=320, height=320, fit="tiles"), [(5000, 200)]) == []
