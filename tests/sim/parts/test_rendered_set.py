import numpy as np
import pytest

from station.datasets.parts.assignment import assign_parts
from station.datasets.reading.labelled_folder import read_labelled_folder
from station.domain.errors import InputError
from station.recipe.loading import find_recipe
from station.sim.parts.rendered_set import RenderedSet
from station.sim.parts.renderer import RenderedView, Renderer
from station.sim.parts.spool import SPOOL
from station.system.image_files import write_image
from tests.kit import plate, view_of, write_recipe


def two_shots(seed, defect):
    """Only the second can show the defect."""
    mask = np.zeros((192, 256), np.uint8)
    mask[20:30, 40:50] = 255 * bool(defect)
    return [RenderedView(plate(seed=2 * seed), 0 * mask), RenderedView(plate(seed=2 * seed + 1), mask)]


RING = Renderer("ring", ("pit", "burr"), two_shots)


def test_the_shots_of_a_part_share_its_name_and_one_that_shows_no_defect_is_good(tmp_path):
    list(RenderedSet(RING, ("front", "../back"), 0).write(tmp_path, 4))

    labelled = read_labelled_folder(tmp_path, unlabelled=None)

    assert not labelled.problems and labelled.task == "segmentation"
    samples = assign_parts(labelled.samples).samples
    assert len(samples) == 8 and len({sample.part for sample in samples}) == 4
    defective = [sample.image.name for sample in samples if not sample.good]
    assert sorted(defective) == ["ring00001_..%2Fback.tiff", "ring00003_..%2Fback.tiff"]
    assert all(sample.rendered for sample in samples)


def test_a_part_is_labelled_by_what_the_recipes_own_views_show():
    assert [RenderedSet(RING, views, 0).part(3).label for views in (("a",), ("a", "b"), ("a", "b", "c"))] == [
        "good",
        "burr",
        "burr",
    ]


def test_the_model_says_which_parts_to_render(tmp_path):
    views = [view_of({"model": "valve-spool"}, name=name) for name in "ab"]
    assert RenderedSet.of(write_recipe(tmp_path, views=views), 3) == RenderedSet(SPOOL, ("a", "b"), 3)
    assert RenderedSet.of(find_recipe("spool-scan")).renderer != SPOOL
    with pytest.raises(InputError, match="recipe plate cannot be rendered"):
        RenderedSet.of(write_recipe(tmp_path))


def test_a_rendered_frame_is_known_as_such_when_sorted_into_class_folders(tmp_path):
    (part,) = RenderedSet.of(find_recipe("casting")).write(tmp_path / "all", 1)
    (tmp_path / "sorted/good").mkdir(parents=True)
    next(tmp_path.glob("all/*.tiff")).rename(tmp_path / "sorted/good/a.tiff")
    write_image(tmp_path / "sorted/good/b.tiff", next(iter(part.shots.values())).frame[::-1])

    assert [sample.rendered for sample in read_labelled_folder(tmp_path / "sorted").samples] == [True, False]
