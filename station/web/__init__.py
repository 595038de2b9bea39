"""The page for operators, maintenance and engineers."""
