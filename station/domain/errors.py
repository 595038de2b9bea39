"""The exceptions for trouble that is not a bug in Station."""

from station.domain.reasons import Reason


class InputError(Exception):
    """A file, an argument or the installation is wrong. Each problem says what is wrong, and where."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


class CheckFailed(Exception):
    """The input was valid, but the result did not pass its check."""


class Fault(Exception):
    """The station cannot inspect a part, or a device cannot do its job. This is never a defect of the part."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail


class OperationError(InputError):
    """A request was refused or failed. The page uses `code` to find a text in the user's language."""

    def __init__(self, code: str, *problems: str) -> None:
        super().__init__(*problems)
        self.code = code
