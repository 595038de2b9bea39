import socket
from dataclasses import replace

import pytest

from station.app.checks import station_check
from station.config.servers import WebConfig
from tests.store.inspected_parts import station_in


@pytest.mark.parametrize("named", [set(), {"port"}])
def test_a_busy_port_fails_the_check_only_if_the_station_file_names_it(tmp_path, monkeypatch, named):
    context = station_in(tmp_path)
    for outside in ("check_camera", "check_link"):
        monkeypatch.setattr(station_check, outside, lambda *_: "")
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        config = context.config.model_copy(update={"web": WebConfig.model_construct(named, port=port)})
        monkeypatch.setattr(station_check.StationContext, "load", lambda _: replace(context, config=config))
        (page,) = (check for check in station_check.check_station(tmp_path) if check.subject == "page")
    assert bool(page.problems) == bool(named) and f"port {port}" in "".join(page.problems + page.warnings)
