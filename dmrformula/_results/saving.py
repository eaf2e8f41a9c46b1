"""Methods of `Results`."""

from dmrformula._results.base import Base


class SaveMethods(Base):
    """The part of `Results` that writes the fit to a file."""
