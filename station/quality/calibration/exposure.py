"""Finds the exposure at which the grey card is as bright as it was before."""

from station.domain import OperationError
from station.quality.calibration.plain_target import centre_of, require_plain
from station.quality.calibration.step import CalibrationFigures, CalibrationSetup, CalibrationStepResult
from station.vision.calibration import MAX_EXPOSURE_FACTOR, GreyCardReading, brightness_setup_hash

_TOLERANCE = 0.005
_SHOTS = 7
_DIMMEST, _LEAST_CARD, _MOST_CARD = 20, 40, 220
_LARGE_FACTOR, _LARGE_TOTAL_FACTOR = 1.25, 2
_LIKE_WHITE = 0.85


def calibrate_exposure(setup: CalibrationSetup) -> CalibrationStepResult:
    """The result is a factor on the exposure of every view under these lights, whatever exposure its recipe gives.

    A recipe's exposure suits its parts, so the first time only notes what the card reads, unless a grey is asked for.
    """
    view, before, light_setup = setup.view, setup.old.lighting_for(setup.view), brightness_setup_hash(setup.view)
    card = before.card_for(view)
    setup.warnings.extend(require_plain(setup.first, _DIMMEST if card or setup.settings.grey else _LEAST_CARD))
    exposure_us, grey = round(setup.exposure_us / before.exposure_factor, 2), round(centre_of(setup.first), 2)
    seen = GreyCardReading(setup=light_setup, exposure_us=exposure_us, grey=grey)
    white = before.white if card is None and before.white and before.white.setup == light_setup else None
    if white and grey / exposure_us > _LIKE_WHITE * white.grey / white.exposure_us:
        setup.warn("The target is as bright as it was for the flat field. Is the white sheet still in view?")
    if setup.settings.grey:
        card = GreyCardReading(setup=light_setup, exposure_us=view.exposure_us, grey=setup.settings.grey)
    if card is None:
        if grey > _MOST_CARD:
            detail = f"The card's grey level is {grey:.0f}, and the limit is {_MOST_CARD}. Lower the exposure."
            raise OperationError("target_saturated", detail)
        card, greys = seen, {before.exposure_factor: seen.grey}
    else:
        greys = _search(setup, card, before.exposure_factor)
    old, factor = next(iter(greys)), next(reversed(greys))
    if not 1 / _LARGE_FACTOR <= factor / old <= _LARGE_FACTOR:
        setup.warn(f"The exposure would change by {factor / old - 1:+.0%}. Is it the same card, and are all lights on?")
    elif factor != old and not 1 / _LARGE_TOTAL_FACTOR <= factor <= _LARGE_TOTAL_FACTOR:
        setup.warn(f"The exposure would be {factor:.2f} times the recipe's, which may blur parts. Check the lamp.")
    cards = (*(each for each in before.cards if each.setup != light_setup), card)
    new = setup.old.with_lighting(view, exposure_factor=factor, cards=cards)
    found, left = (_figures(setup, each, greys[each]) for each in (old, factor))
    return CalibrationStepResult(new, found, left, setup.warnings)


def _search(setup: CalibrationSetup, card: GreyCardReading, factor: float) -> dict[float, float]:
    """The card's grey level at each factor that was tried. The last factor is the right one."""
    black = float(setup.old.dark.values.mean()) if setup.old.dark else 0
    greys: dict[float, float] = {}
    for _ in range(_SHOTS):
        frame = setup.frame(round(card.exposure_us * factor, 2))
        grey = centre_of(frame)
        if abs(grey - card.grey) <= max(0.5, _TOLERANCE * card.grey):
            require_plain(frame, _DIMMEST)
            return greys | {factor: grey}
        _require_response(greys, factor, grey, black)
        greys[factor] = grey
        factor = round(factor * (card.grey - black) / max(1, grey - black), 4)
        if not 1 / MAX_EXPOSURE_FACTOR <= factor <= MAX_EXPOSURE_FACTOR:
            raise OperationError(
                "calibration_exposure",
                f"The card's grey level is {grey:.0f}. To reach {card.grey:.0f} would take {factor:.2f} times the "
                f"exposure, but it may change by at most {MAX_EXPOSURE_FACTOR} times. Check the lamp and the aperture.",
            )
    raise OperationError("calibration_unsteady", f"The card did not settle at {card.grey:.0f}. Does the light flicker?")


def _require_response(greys: dict[float, float], factor: float, grey: float, black: float) -> None:
    start, started = next(iter(greys.items()), (factor, grey))
    expected = (started - black) * (factor / start - 1)
    if abs(expected) > 2 and (grey - started) / expected < 0.25 and grey < 250:
        detail = f"The card stays at {grey:.0f} whatever the exposure. With a pulsed light, change the pulse instead."
        raise OperationError("calibration_exposure", detail)


def _figures(setup: CalibrationSetup, factor: float, grey: float) -> CalibrationFigures:
    return {"grey": round(grey, 1), "exposure_us": round(setup.view.exposure_us * factor, 2), "exposure_factor": factor}
