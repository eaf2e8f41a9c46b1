import gc

import pytest
from numba import TypingError

from dmrformula._kernels.compile import kernel


@pytest.mark.parametrize("enabled", [True, False])
def test_compiling_leaves_the_garbage_collector_as_it_was(enabled):
    compiled = kernel(lambda x: x + 1)
    (gc.enable if enabled else gc.disable)()
    try:
        assert compiled(1) == 2
        assert gc.isenabled() is enabled
        with pytest.raises(TypingError):
            compiled(None)
        assert gc.isenabled() is enabled
    finally:
        gc.enable()
