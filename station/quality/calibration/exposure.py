"""The exposure at which the grey card reads as it did before."""

from station.domain.errors import OperationError
from station.quality.calibration.plain_target import centre_of, require_plain
from station.quality.calibration.step import (
    CalibrationFigures,
    CalibrationSetup,
    CalibrationStepResult,
    CalibrationWarning,
    large_change_warning,
)
from station.vision.calibration.values import (
    MAX_EXPOSURE_FACTOR,
    GreyCardReading,
    LightingCalibration,
    brightness_setup_hash,
)

_TOLERANCE = 0.005
_SHOTS = 7
_DIMMEST, _LEAST_CARD, _MOST_CARD = 20, 40, 220
_FAR, _FAR_FROM_RECIPE = 1.25, 2
_LIKE_WHITE = 0.85


def calibrate_exposure(setup: CalibrationSetup) -> CalibrationStepResult:
    """The result is a factor on the exposure of every view under these lights, whatever exposure its recipe gives.

    A recipe's exposure suits its parts, so the first time only notes what the card reads, unless a grey is asked for.
    """
    view, before, light_setup = setup.view, setup.old.under(setup.view), brightness_setup_hash(setup.view)
    card = before.card_for(view)
    warnings = require_plain(setup.first, _DIMMEST if card or setup.settings.grey else _LEAST_CARD)
    seen = GreyCardReading(
        setup=light_setup,
        exposure_us=round(setup.exposure_us / before.exposure_factor, 2),
        grey=round(centre_of(setup.first), 2),
    )
    if card is None:
        warnings += _like_white(seen, before)
    if setup.settings.grey:
        card = GreyCardReading(setup=light_setup, exposure_us=view.exposure_us, grey=setup.settings.grey)
    if card is None:
        if seen.grey > _MOST_CARD:
            raise OperationError(
                "target_saturated", f"the card reads {seen.grey:.0f}, over {_MOST_CARD}; lower the exposure"
            )
        card, greys = seen, {before.exposure_factor: seen.grey}
    else:
        greys = _search(setup, card, before.exposure_factor)
    factors = list(greys)
    cards = (*(each for each in before.cards if each.setup != light_setup), card)
    new = setup.old.with_lighting(view, exposure_factor=factors[-1], cards=cards)
    found, left = (_figures(setup, factor, greys[factor]) for factor in (factors[0], factors[-1]))
    return CalibrationStepResult(new, found, left, warnings + _far(factors[0], factors[-1]))


def _search(setup: CalibrationSetup, card: GreyCardReading, factor: float) -> dict[float, float]:
    """The card's grey at each factor tried. The last one is right."""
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
            detail = f"the card reads {grey:.0f}, and {card.grey:.0f} would take {factor:.2f} times the exposure"
            raise OperationError(
                "calibration_exposure", f"{detail}; the limit is {MAX_EXPOSURE_FACTOR} times either way"
            )
    raise OperationError("calibration_unsteady", f"the card did not settle at {card.grey:.0f}: does the light flicker?")


def _require_response(greys: dict[float, float], factor: float, grey: float, black: float) -> None:
    start, started = next(iter(greys.items()), (factor, grey))
    expected = (started - black) * (factor / start - 1)
    if abs(expected) > 2 and (grey - started) / expected < 0.25 and grey < 250:
        detail = f"the card reads {grey:.0f} whatever the exposure: a pulsed light's own length or intensity decides"
        raise OperationError("calibration_exposure", detail)


def _like_white(seen: GreyCardReading, lighting: LightingCalibration) -> list[CalibrationWarning]:
    white = lighting.white
    if (
        white
        and white.setup == seen.setup
        and seen.grey / seen.exposure_us > _LIKE_WHITE * white.grey / white.exposure_us
    ):
        return [large_change_warning("the target is as bright as the flat field's: is the white sheet still in view?")]
    return []


def _far(old: float, new: float) -> list[CalibrationWarning]:
    if not 1 / _FAR <= new / old <= _FAR:
        return [
            large_change_warning(
                f"the exposure would change by {new / old - 1:+.0%}: is it the same card, and are all lights on?"
            )
        ]
    if 1 / _FAR_FROM_RECIPE <= new <= _FAR_FROM_RECIPE or new == old:
        return []
    return [
        large_change_warning(
            f"the exposure would be {new:.2f} times the recipe's, which may blur a moving part; check the lamp"
        )
    ]


def _figures(setup: CalibrationSetup, factor: float, grey: float) -> CalibrationFigures:
    return {"grey": round(grey, 1), "exposure_us": round(setup.view.exposure_us * factor, 2), "exposure_factor": factor}
