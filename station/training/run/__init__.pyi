from .model_card import TRAINING_REPORT_FILE as TRAINING_REPORT_FILE, TrainingResult as TrainingResult
from .plan import TrainingPlan as TrainingPlan
from .training_run import run_training as run_training
