from .fitting import MAX_FIT_IMAGES as MAX_FIT_IMAGES, fit_appearance_check as fit_appearance_check
from .regions import good_regions_in as good_regions_in
from .saving import save_appearance_check as save_appearance_check
from .statistics import FIT_FOLDS as FIT_FOLDS
