from .groove import GrooveLocator as GrooveLocator
from .locator import Locator as Locator
from .outline import OutlineLocator as OutlineLocator
from .pattern_locator import PatternLocator as PatternLocator
