"""The station's metrics for Prometheus."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from itertools import accumulate
from typing import get_args

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from station.config import StationContext
from station.domain import InputError, Reason, StationState
from station.plant.health import Health, HealthCondition
from station.plant.metric_counters import BOUNDS_MS, update_counters
from station.plant.mqtt.progress import read_progress
from station.store import MB, free_bytes
from station.store.images import image_usage
from station.store.records import feed_backlog


@dataclass(frozen=True)
class StationMetrics(Collector):
    """Collects the metrics for one scrape."""

    context: StationContext
    health: Health

    def as_text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        """If a source cannot be read, its metrics are left out, because a zero would look like a counter's reset."""
        yield from _line_metrics(self.context, self.health)
        sources: dict[str, Callable[[StationContext], Iterable[Metric]]] = {
            "records": _part_metrics,
            "images": _image_metrics,
            "disk": _disk_metrics,
        }
        readable = {}
        for name, source in (sources | {"mqtt": _mqtt_metrics} if self.context.config.mqtt else sources).items():
            try:
                yield from list(source(self.context))
                readable[name] = True
            except (InputError, OSError):
                readable[name] = False
        yield _gauges("source_readable", "Whether a source of these metrics could be read.", "source", readable)


def _line_metrics(context: StationContext, health: Health) -> Iterator[Metric]:
    status = health.status
    labels = {"name": context.name, "software": version("station"), "simulated": str(context.is_simulated).lower()}
    labels |= {"recipe": status.recipe.name, "recipe_version": status.recipe.version} if status else {}
    info = GaugeMetricFamily("station_info", "The station, and what it runs.", labels=list(labels))
    info.add_metric(list(labels.values()), 1)
    yield info
    conditions = {condition: condition == health.condition for condition in get_args(HealthCondition)}
    yield _gauges("health", "1 for the condition that /health gives.", "condition", conditions)
    states = {state.name.lower(): status is not None and state == status.state for state in StationState}
    yield _gauges("state", "1 for the line's state.", "state", states)
    yield _gauge("fault_code", "The code of what keeps the line from inspecting, or 0.", health.fault or 0)
    drift = status.drift if status else {}
    yield _gauges("drift_ratio", "A measure's drift, as a share of the limit that stops the line.", "measure", drift)


def _part_metrics(context: StationContext) -> Iterator[Metric]:
    """Every series exists from the start, because Prometheus misses the first event of a series that appears later."""
    counts = update_counters(context)
    verdicts = {verdict: counts.outcomes[verdict] for verdict in ("accept", "reject", "rework")}
    yield _counters("parts", "Production parts that were inspected, without station faults.", "verdict", verdicts)
    faults = {reason.slug: counts.faults[reason.slug] for reason in Reason if reason.is_fault}
    yield _counters("faults", "Production parts that were rejected because of a station fault.", "reason", faults)
    meaning = "Accepts and reworks that may not have reached the PLC."
    yield CounterMetricFamily("station_unconfirmed_parts", meaning, counts.outcomes["unconfirmed"])
    yield CounterMetricFamily("station_empty_nests", "Nests of a tray that held no part.", counts.outcomes["empty"])
    others = {purpose: counts.outcomes[purpose] for purpose in ("master", "capture")}
    yield _counters("other_parts", "Parts that were not production.", "purpose", others)
    yield CounterMetricFamily("station_gaps", "Notes of triggers that may have no record.", counts.gaps)
    yield CounterMetricFamily("station_unrecorded_triggers", "Triggers known to have no record.", counts.unrecorded)
    bounds = [*(str(ms / 1000) for ms in BOUNDS_MS), "+Inf"]
    buckets = list(zip(bounds, accumulate(counts.buckets[n] for n in (*range(len(BOUNDS_MS)), -1)), strict=True))
    meaning = "The time from the trigger to the inspection result."
    yield HistogramMetricFamily("station_inspection_seconds", meaning, buckets, counts.total_ms / 1000)


def _image_metrics(context: StationContext) -> Iterator[Metric]:
    if (images := image_usage(context)).trouble:
        raise InputError(images.trouble)
    yield _gauge("images_bytes", "The size of the stored images.", images.bytes)
    ages = {"compressed": images.compressed_days * 86_400, "lossless": images.lossless_days * 86_400}
    yield _gauges("images_age_seconds", "The age of the oldest image of a part that is not marked.", "kind", ages)
    yield CounterMetricFamily("station_images_lost", "Parts whose images could not be kept.", images.lost)


def _disk_metrics(context: StationContext) -> Iterator[Metric]:
    yield _gauge("disk_free_bytes", "Free space on the data disk.", free_bytes(context.database.parent))
    reserve = context.config.evidence.min_free_mb * MB
    yield _gauge("disk_reserve_bytes", "The space that images must leave free.", reserve)
    yield _gauge("records_bytes", "The size of the records file.", context.database.stat().st_size)


def _mqtt_metrics(context: StationContext) -> Iterator[Metric]:
    progress = read_progress(context)
    backlog = feed_backlog(context, progress.cursor)
    yield _gauge("mqtt_backlog", "Records that are not delivered to the broker yet.", backlog)
    yield _gauge("mqtt_delivering", "Whether the broker is connected and refuses nothing.", progress.delivering)
    yield _gauge("mqtt_name_shared", "Whether another station publishes under this name.", progress.name_shared)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"station_{name}", meaning, value)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    return _with_values(GaugeMetricFamily(f"station_{name}", meaning, labels=[label]), values)


def _counters(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    return _with_values(CounterMetricFamily(f"station_{name}", meaning, labels=[label]), values)


def _with_values(family: GaugeMetricFamily | CounterMetricFamily, values: Mapping[str, float]) -> Metric:
    for label, value in values.items():
        family.add_metric([label], value)
    return family
