"""The result of one check of `station check`."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVarTuple

from station.domain import Fault, InputError

log = logging.getLogger(__name__)

Arguments = TypeVarTuple("Arguments")


@dataclass(frozen=True)
class StationCheckResult:
    """What one check found. The line cannot run with a problem, but it can run with a warning."""

    subject: str
    note: str = ""
    problems: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def run_check(subject: str, check: Callable[[*Arguments], str], *arguments: *Arguments) -> StationCheckResult:
    """A check returns a note on what works, or raises an error. No error keeps the other checks from running."""
    try:
        return StationCheckResult(subject, check(*arguments))
    except InputError as error:
        problems = error.problems
    except Fault as fault:
        problems = (f"{fault.detail}. {fault.reason.remedy}",)
    except OSError as error:
        problems = (str(error),)
    except Exception as error:
        log.exception("the check of %s crashed", subject)
        problems = (f"the check crashed ({type(error).__name__}). Report the traceback",)
    return StationCheckResult(subject, problems=problems)
