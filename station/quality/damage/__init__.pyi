from .damage_test import (
    DAMAGE_REPEATS as DAMAGE_REPEATS,
    NO_DAMAGE_PAINTED as NO_DAMAGE_PAINTED,
    DamageTestResult as DamageTestResult,
)
