from .class_names import (
    IGNORE_LABEL as IGNORE_LABEL,
    class_name as class_name,
    means_defective as means_defective,
    means_good as means_good,
    means_no_defect as means_no_defect,
    words_of as words_of,
)
from .sample import MarkedDefect as MarkedDefect, Sample as Sample
from .training_digests import (
    FOLDS_FOLDER as FOLDS_FOLDER,
    read_training_digests as read_training_digests,
    write_training_digests as write_training_digests,
)
