"""The kinds of trouble that are not bugs."""

from station.domain.reasons import Reason


class InputError(Exception):
    """A file, argument or installation is wrong. Each problem says what, and where."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


class CheckFailed(Exception):
    """The input was sound, but the result did not pass its check."""


class Fault(Exception):
    """A part cannot be judged, or a device cannot do its job."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail


class OperationError(InputError):
    """An operation that was not carried out. The page finds its words in the user's language by `code`."""

    def __init__(self, code: str, *problems: str) -> None:
        super().__init__(*problems)
        self.code = code
