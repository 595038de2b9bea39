from .comparison import PipelineComparison as PipelineComparison, compare_pipelines as compare_pipelines
from .evaluating import Evaluation as Evaluation, evaluate as evaluate, score_samples as score_samples
from .faster_model import (
    describe_images as describe_images,
    require_as_good as require_as_good,
    require_as_much_caught as require_as_much_caught,
)
from .held_out import ModelCandidate as ModelCandidate, hold_out as hold_out, model_candidates as model_candidates
from .held_out_damage import run_held_out_damage_tests as run_held_out_damage_tests
from .metrics import boxes_overlap as boxes_overlap, scored_of as scored_of
from .report.building import (
    evaluation_markdown as evaluation_markdown,
    evaluation_report as evaluation_report,
    write_evaluation_report as write_evaluation_report,
)
from .sample_inspector import NetworkOutputCache as NetworkOutputCache, SampleInspector as SampleInspector
