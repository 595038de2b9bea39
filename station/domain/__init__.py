"""The values that all other packages share: frames, defects, results, reason codes and errors."""
