from importlib.metadata import version

from typer.testing import CliRunner

from station.cli.main import app
from station.domain.errors import InputError


def test_the_version_is_shown():
    assert CliRunner().invoke(app, ["--version"]).output == f"Station {version('station')}\n"


def test_targets_are_refused_at_an_unfit_size_or_over_other_files(tmp_path):
    (tmp_path / "dark.png").write_text("kept")
    for folder, height, cause in ((tmp_path / "new", "9000", "256 to 8192"), (tmp_path, "480", "not an empty folder")):
        error = CliRunner().invoke(app, ["render", str(folder), "--targets", "640", height]).exception
        assert isinstance(error, InputError)
        assert cause in str(error)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("dark.png", "kept")]
