"""Methods of `Results`."""

from dmrformula._results.base import Base


class PredictionMethods(Base):
    """The part of `Results` that applies the fit to new data."""
