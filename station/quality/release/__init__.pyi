from .aims import ReleaseAims as ReleaseAims
from .findings import FAILS as FAILS, INSUFFICIENT as INSUFFICIENT
from .known_bad import keep_bad_parts as keep_bad_parts
from .parts import bad_part_keys as bad_part_keys, was_shot_alike as was_shot_alike
from .replay import ReplayedPart as ReplayedPart
from .review import ReleaseReview as ReleaseReview
from .reviewing import review_recipe as review_recipe
