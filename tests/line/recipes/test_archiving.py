from station.domain.plc_interface import StationState
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.line import disk_outage
from station.store.recipe_archive import load_and_verify_archived_recipe
from tests.line.running import Rig, recorded, running, write_station


def test_no_part_is_judged_until_the_starting_version_is_archived(tmp_path, monkeypatch):
    context, shown, obstacle = write_station(tmp_path), [], tmp_path / "data" / "archive"
    obstacle.parent.mkdir()
    obstacle.touch()

    async def serve(rig):
        if obstacle.is_file():
            shown.append(rig.endpoint.status())
            obstacle.unlink()

    monkeypatch.setattr(Rig, "serve", serve)
    monkeypatch.setattr(disk_outage, "_RETRY_S", 0.01)
    with running(context) as rig:
        assert rig.part()[0] == Verdict.ACCEPT
    assert [(block.state, block.fault, block.ready) for block in shown] == [
        (StationState.FAULT, Reason.STORE_FAILED, False)
    ]
    ((version,),) = recorded(context, "recipe_version")
    assert load_and_verify_archived_recipe(context, version).name == "plate"
