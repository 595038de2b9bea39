from .completion import OWN_AUTHOR as OWN_AUTHOR
from .loaded_model import (
    LoadedModel as LoadedModel,
    open_model as open_model,
    takes_batches as takes_batches,
    with_batched_outputs as with_batched_outputs,
)
from .manifest import (
    MANIFEST_FILE as MANIFEST_FILE,
    MAX_CLASSES as MAX_CLASSES,
    MIN_SIZE_RATIO as MIN_SIZE_RATIO,
    MODEL_FILE as MODEL_FILE,
    AppearanceEntry as AppearanceEntry,
    Manifest as Manifest,
    Precision as Precision,
)
from .model_files import ModelFiles as ModelFiles, load_model as load_model
from .onnx_file import read_onnx as read_onnx, weights_files as weights_files
from .reference import (
    differing_outputs as differing_outputs,
    make_reference as make_reference,
    outputs_agree as outputs_agree,
    reference_pattern as reference_pattern,
    shifted_patterns as shifted_patterns,
)
from .sealing import seal_model as seal_model
