from contextlib import nullcontext

import pytest

from station.domain.plc_interface import PlcBlock
from station.domain.result import Verdict
from station.store.records.reading import query_records
from tests.devices.plc.modbus_peers import LibmodbusPlc, Mbpoll, build_plc, cable, config_of
from tests.kit import eventually
from tests.scenarios.running import running, write_station

pytestmark = pytest.mark.patient


@pytest.mark.parametrize("link", ["rtu_server", "tcp_client", "rtu_client"])
def test_a_part_goes_from_trigger_to_verdict(tmp_path, program, link):
    patience = {"timeout_ms": 5000} if "client" in link else {}
    config = config_of(link, tmp_path, word_order="low_first", base_address=4000, window_ms=100, **patience)
    write_station(tmp_path, config.model_dump(mode="json"))
    with cable(config), peer_of(config, program, tmp_path) as plc, running(tmp_path):
        eventually(lambda: plc.status.recipe, seconds=60)
        plc.send(PlcBlock(run=1))
        eventually(lambda: plc.status.ready)
        plc.send(PlcBlock(run=1, trigger=1, part_id=70_000, serial="A-17"))
        (result,) = eventually(lambda: plc.status.results)
    assert (result.trigger, result.part_id, result.verdict) == (1, 70_000, Verdict.ACCEPT)
    rows = query_records(tmp_path / "data/records.sqlite", "SELECT part_id, serial FROM parts")
    assert [tuple(row.values()) for row in rows] == [(70_000, "A-17")]


def peer_of(config, program, folder):
    if "client" in config.link:
        return LibmodbusPlc(build_plc(program, folder), config)
    return nullcontext(Mbpoll(program, config))
