"""Which models get two pipelines for half of the cores."""

from unittest.mock import Mock

import pytest

from station.config.station_file import InferenceConfig
from station.line.workers import inference_pool
from station.line.workers.inference_pool import InferencePool
from station.recipe.loading import load_recipe
from tests.kit import write_recipe

TWO = InferenceConfig(threads=2)


@pytest.mark.parametrize("is_large", [False, True])
def test_a_large_model_gets_no_halves_and_is_not_read_for_its_size(tmp_path, monkeypatch, is_large):
    loaded_recipe = load_recipe(write_recipe(tmp_path))
    (files,) = loaded_recipe.models.values()
    monkeypatch.setattr(inference_pool, "_MAX_MODEL_BYTES", files.onnx.stat().st_size - is_large)
    monkeypatch.setattr(inference_pool, "Pipeline", Mock(return_value=Mock(models=Mock(test_outputs=list))))
    opened, open_file = [], type(files.onnx).open
    monkeypatch.setattr(type(files.onnx), "open", lambda path, *a, **k: opened.append(path) or open_file(path, *a, **k))
    assert InferencePool(loaded_recipe, TWO).open().has_halves != is_large
    assert not (is_large and opened)
