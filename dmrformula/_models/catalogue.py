"""The models on offer."""

from dmrformula._models.dcnt import DCNT
from dmrformula._models.dmr import DMR
from dmrformula._models.interface import Model

MODELS: dict[str, Model] = {"dmr": DMR(), "dcnt": DCNT()}


def choose_model(correlated: bool) -> Model:
    return MODELS["dcnt" if correlated else "dmr"]
