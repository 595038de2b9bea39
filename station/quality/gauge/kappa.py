"""Agreement beyond chance. Kappa is None where chance alone would agree every time."""

from collections import Counter
from collections.abc import Iterable, Sequence


def cohen(pairs: Sequence[tuple[str, str]]) -> float | None:
    firsts, seconds = Counter(first for first, _ in pairs), Counter(second for _, second in pairs)
    if len(firsts | seconds) < 2:
        return None
    chance = sum(firsts[verdict] * seconds[verdict] for verdict in firsts) / len(pairs) ** 2
    return _kappa(sum(first == second for first, second in pairs) / len(pairs), chance)


def fleiss(trials_of_parts: Iterable[Sequence[str]]) -> float | None:
    """Each part weighs the same, however many trials it has. One trial cannot agree with itself, and is left out."""
    parts = [(Counter(trials), len(trials)) for trials in trials_of_parts if len(trials) > 1]
    verdicts = {verdict for counts, _ in parts for verdict in counts}
    if len(verdicts) < 2:
        return None
    agreed = sum(count * (count - 1) / (n * (n - 1)) for counts, n in parts for count in counts.values())
    shares = [sum(counts[verdict] / n for counts, n in parts) / len(parts) for verdict in sorted(verdicts)]
    return _kappa(agreed / len(parts), sum(share**2 for share in shares))


def _kappa(agreed: float, chance: float) -> float:
    return (agreed - chance) / (1 - chance)
