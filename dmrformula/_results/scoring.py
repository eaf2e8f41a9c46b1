"""Methods of `Results`."""

from dmrformula._results.base import Base


class ScoreMethods(Base):
    """The part of `Results` that scores held-out documents."""
