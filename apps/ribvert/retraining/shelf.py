"""A round's examples on disk, one file for each scan. A draw maps one file, so memory does not grow with them."""

import copy
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor

Packed = Mapping[str, Tensor]  # one scan's examples
TAGS = "tags"  # in that: a number for each example, from which its task decides how often to draw it


class Shelf[Example](Sequence[Example]):
    def __init__(self, files: Sequence[Path], unpack: Callable[[Packed, int], Example]) -> None:
        self._files, self._unpack = files, unpack
        tags = [load_file(file)[TAGS].numpy().copy() for file in files]
        self.tags, self._starts = np.concatenate([np.empty(0), *tags]), np.cumsum([0, *map(len, tags)])
        self._order: NDArray[np.intp] = np.arange(len(self.tags))

    def picked(self, order: NDArray[np.intp]) -> Self:
        """With the examples at these places, which may repeat."""
        other = copy.copy(self)
        other._order = order
        return other

    def __len__(self) -> int:
        return len(self._order)

    def __getitem__(self, at: Any) -> Any:
        file = int(np.searchsorted(self._starts, place := self._order[at], "right")) - 1
        return self._unpack(load_file(self._files[file]), int(place - self._starts[file]))
