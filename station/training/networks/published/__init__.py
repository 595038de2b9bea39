"""Networks from five papers on inspection. Where a paper is unclear, its docstring says what was chosen."""
