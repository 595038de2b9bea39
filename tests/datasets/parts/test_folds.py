from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from station.datasets.parts.folds import split_by_part
from station.datasets.sample import MarkedDefect, Sample
from station.domain.errors import InputError

LABELS = st.sampled_from(["good", "good", "pit", "crack"])


def sample(n, part, label="good", fold=None, marks=()):
    return Sample(Path(f"{n}.png"), (8, 8), f"digest{n}", label, marks, part, fold)


def of_parts(parts):
    """Each part is the list of its images' labels."""
    return [sample(f"{p}_{n}", f"part{p}", label) for p, labels in enumerate(parts) for n, label in enumerate(labels)]


def contents(folds):
    return {name: {member.digest for member in fold} for name, fold in folds.items()}


@given(st.lists(st.lists(LABELS, min_size=1, max_size=6), min_size=2, max_size=25), st.randoms())
def test_every_image_and_every_part_is_in_one_fold_whatever_the_order_and_names(parts, random):
    samples = of_parts(parts)
    folds = split_by_part(samples)
    assert list(folds) == list("1234")[: len(parts)]
    assert Counter(member for fold in folds.values() for member in fold) == Counter(samples)
    assert sum(len({member.part for member in fold}) for fold in folds.values()) == len(parts)
    names = random.sample(range(len(parts)), len(parts))
    renamed = [replace(member, part=f"p{names[int(member.part[4:])]}") for member in samples]
    random.shuffle(renamed)
    assert contents(split_by_part(renamed)) == contents(folds)


@given(st.lists(LABELS, min_size=8, max_size=60))
def test_each_class_is_spread_over_the_folds(labels):
    folds = split_by_part(of_parts([[label] for label in labels]))
    for label in set(labels):
        counts = [sum(member.label == label for member in fold) for fold in folds.values()]
        assert max(counts) - min(counts) <= 1


def test_large_parts_and_small_ones_are_both_evened_out():
    folds = split_by_part(of_parts([["good"] * 20] * 4 + [["good"]] * 12 + [["good", "pit"]] * 8 + [["crack"] * 3] * 4))
    for fold in folds.values():
        assert Counter(member.label for member in fold) == {"good": 25, "pit": 2, "crack": 3}


def test_a_class_that_is_never_an_images_main_one_is_spread_too():
    rare = (MarkedDefect("burr", (0, 0, 1, 1)),)
    folds = split_by_part([sample(n, f"part{n}", "pit", marks=rare * (n % 4 == 0)) for n in range(10, 26)])
    assert [sum("burr" in member.kinds for member in fold) for fold in folds.values()] == [1, 1, 1, 1]


def test_there_are_no_folds_without_two_sides():
    assert split_by_part([]) == {}
    assert split_by_part(of_parts([["good", "pit"]])) == {}
    assert split_by_part([sample(n, f"part{n}", fold="1") for n in range(5)]) == {}


def test_given_folds_are_kept():
    folds = split_by_part([sample(n, f"part{n}", fold=fold) for n, fold in enumerate(["10", "2", "2"])])
    assert list(contents(folds).items()) == [("2", {"digest1", "digest2"}), ("10", {"digest0"})]


def test_given_folds_must_be_whole_and_keep_parts_together():
    with pytest.raises(InputError, match=r"2.png: .* part one in more than one fold \(1 and 2\)"):
        split_by_part([sample(fold, "one", fold=fold) for fold in "12"])
    with pytest.raises(InputError, match=r"2.png: .* names no fold"):
        split_by_part([sample(1, "one", fold="1"), sample(2, "two")])
