import asyncio
import re
import threading

from station.config.station_file import InferenceConfig
from station.domain.plc_interface import Notice, StationState
from station.operations.production import line
from station.recipe.library import SHIPPED_FOLDER
from station.recipe.loading import load_recipe
from station.sim.demo.interactive import DEMO, DemoListener, InteractiveDemo
from station.sim.demo.part_frames import rendered_parts
from station.sim.parts.rendered_set import RenderedSet


def test_a_fading_lamp_is_warned_of_before_any_wrong_verdict_and_stops_the_line_until_a_reset_mends_it(tmp_path):
    file = tmp_path / "casting.yaml"
    file.write_text(
        re.sub(r"(?m)^(deadline_ms|span_ms): \d+", r"\1: 5000", (SHIPPED_FOLDER / "recipes" / file.name).read_text())
    )
    samples, answers, stops = RenderedSet.of(file), [], []
    demo = InteractiveDemo(
        tmp_path / "demo", load_recipe(file), rendered_parts(samples), samples, InferenceConfig(threads=1)
    )
    demo.start_drift("lamp", samples)

    def reset_a_stop(status):
        if status.state == StationState.STOPPED:
            stops.append((len(answers), status.fault_detail))
            threading.Thread(target=line.reset_line, args=(demo.context, DEMO)).start()

    def take(answer):
        if not answer.master:
            answers.append(answer)

    asyncio.run(demo.run(170, 0, DemoListener(lambda: None, take, reset_a_stop)))

    ((stopped, why),) = stops
    warned = next(n for n, answer in enumerate(answers) if answer.notice == Notice.DRIFT)
    is_right = [
        ("(good)" in answer.name) == (answer.verdict.slug == "accept") and not answer.is_fault for answer in answers
    ]
    assert 20 < warned < stopped < 150 and "brightness" in why
    assert all(is_right[: warned + 1] + is_right[stopped:]) and not any(answer.notice for answer in answers[stopped:])
