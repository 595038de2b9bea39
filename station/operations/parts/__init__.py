"""Looking up inspected parts, marking wrong verdicts, and exporting parts."""
