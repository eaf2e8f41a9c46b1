"""Topic models with document covariates, from a formula to calibrated intervals."""

from importlib.metadata import version as _version

from dmrformula import datasets
from dmrformula._api import dmr
from dmrformula._messages import ConvergenceWarning, DataWarning
from dmrformula._results import Results
from dmrformula._settings import Prior, Sampling

__version__ = _version("dmrformula")
__all__ = [
    "ConvergenceWarning",
    "DataWarning",
    "Prior",
    "Results",
    "Sampling",
    "datasets",
    "dmr",
]
