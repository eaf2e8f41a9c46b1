"""The result object: thin methods over `_analysis`, with labels attached last."""

from dmrformula._results.results import Results

__all__ = ["Results"]
