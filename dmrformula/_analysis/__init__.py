"""Effects, intervals, scores and diagnostics, computed from a fit's arrays."""
