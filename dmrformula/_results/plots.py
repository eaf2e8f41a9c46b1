"""Methods of `Results`."""

from dmrformula._results.base import Base


class PlotMethods(Base):
    """The part of `Results` that draws figures."""
