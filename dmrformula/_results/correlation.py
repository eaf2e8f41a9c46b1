"""Methods of `Results`."""

from dmrformula._results.base import Base


class CorrelationMethods(Base):
    """The part of `Results` that relates topics to each other."""
