"""From stored values to the values that they stand for."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

INT16 = np.iinfo(np.int16)


def rescaled(stored: NDArray[Any], slope: ArrayLike, intercept: ArrayLike) -> NDArray[Any]:
    """`stored * slope + intercept`, each given once or per slice: int16 where that is exact, and otherwise float32.

    The result may reuse the memory of `stored`.
    """
    slopes, intercepts = (np.broadcast_to(np.asarray(term, float), stored.shape[2]) for term in (slope, intercept))
    if (slopes == 1).all() and not intercepts.any():
        return stored
    if stored.dtype.kind in "iu" and not (slopes % 1).any() and not (intercepts % 1).any():
        ends = np.outer([stored.min(), stored.max()], slopes) + intercepts
        if INT16.min <= ends.min() and ends.max() <= INT16.max:
            # Steps on the way may wrap around; the result fits, so it comes out right.
            whole = stored.view(np.int16) if stored.itemsize == 2 else stored.astype(np.int16)
            if (slopes != 1).any():
                whole *= slopes.astype(np.int64).astype(np.int16)
            whole += intercepts.astype(np.int64).astype(np.int16)
            return whole
    real = stored.astype(np.float32, copy=False)
    real *= slopes.astype(np.float32)
    real += intercepts.astype(np.float32)
    return real
