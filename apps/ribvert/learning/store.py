"""Weights on disk: a folder with `weights.safetensors` and the `plan.json` that rebuilds their network.

PyTorch is imported on first use, so that weights can be listed and named without waiting for it.
"""

from collections.abc import Mapping
from pathlib import Path

lazy from safetensors.torch import load, load_file, save
lazy from torch import Tensor, nn

from ribvert.atomic import store

SHIPPED = Path(__file__).parents[1] / "weights"
WEIGHTS = "weights.safetensors"
PLAN = "plan.json"


def save_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    store(path, save({name: value.cpu().contiguous() for name, value in tensors.items()}))


def save_model(folder: Path, network: nn.Module, plan_json: str) -> None:
    store(folder / PLAN, plan_json.encode())
    save_tensors(folder / WEIGHTS, network.state_dict())


def meet_halfway(start: Path, tuned: Path) -> None:
    """Average `tuned` with the weights that it started from, so that it keeps more of what those knew."""
    old, new = (load((folder / WEIGHTS).read_bytes()) for folder in (start, tuned))
    mean = {name: one.lerp(old[name], 0.5) if one.is_floating_point() else one for name, one in new.items()}
    save_tensors(tuned / WEIGHTS, mean)


def read_plan(folder: Path) -> str:
    return (folder / PLAN).read_text(encoding="utf-8")


def load_weights(folder: Path, network: nn.Module) -> None:
    """Fill `network`. A missing or extra tensor is an error."""
    network.load_state_dict(load_file(folder / WEIGHTS), strict=True)
