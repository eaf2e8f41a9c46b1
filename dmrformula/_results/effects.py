"""Methods of `Results`."""

from dmrformula._results.base import Base


class EffectMethods(Base):
    """The part of `Results` that estimates effects on shares."""
