"""The users of the page, and their roles."""

from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    """What a user is allowed to do."""

    OPERATOR = "operator"
    MAINTENANCE = "maintenance"
    ENGINEER = "engineer"


@dataclass(frozen=True)
class User:
    """A person who can log in."""

    name: str
    role: Role
