"""Methods of `Results`."""

from dmrformula._results.base import Base


class PublishingMethods(Base):
    """The part of `Results` that makes summaries, tables and reports."""
