from .proof import ProofPlan as ProofPlan, run_proof as run_proof
from .report import ProofReport as ProofReport
