"""Who may use the page, and the tables that hold them."""

from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    OPERATOR = "operator"
    MAINTENANCE = "maintenance"
    ENGINEER = "engineer"


@dataclass(frozen=True)
class User:
    name: str
    role: Role
