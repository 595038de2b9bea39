"""Where a part's time goes, from the records of a real run and the PLC's own clock."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from station.bench.figures import percentiles
from station.sim.plc.feeder import PlcPartResult
from station.store.records.reading import query_records


def stage_times(database: Path, answers: Sequence[PlcPartResult]) -> dict[str, dict[str, float | None]]:
    """Of the parts that were judged. `record_and_plc` is all that the station's own stages leave over."""
    rows = query_records(database, "SELECT part_id, timings FROM parts WHERE NOT fault")
    timings = {row["part_id"]: json.loads(row["timings"]) for row in rows}
    times = defaultdict(list)
    for answer in answers:
        if answer.latency_ms is not None and (stages := timings.get(answer.part_id)):
            stages.update(record_and_plc=answer.latency_ms - stages.pop("total"), trigger_to_plc=answer.latency_ms)
            for stage, milliseconds in stages.items():
                times[stage].append(milliseconds)
    return {stage: percentiles(values) for stage, values in times.items()}
