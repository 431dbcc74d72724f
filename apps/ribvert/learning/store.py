"""Weights on disk: a folder with `weights.safetensors` and the `plan.json` that rebuilds their network."""

from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
from torch import Tensor, nn

from ribvert.atomic import replacing

SHIPPED = Path(__file__).parents[1] / "weights"
WEIGHTS = "weights.safetensors"
PLAN = "plan.json"


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_bytes(content)


def save_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    _write(path, safetensors.torch.save({name: value.cpu().contiguous() for name, value in tensors.items()}))


def save_model(folder: Path, network: nn.Module, plan_json: str) -> None:
    _write(folder / PLAN, plan_json.encode())
    save_tensors(folder / WEIGHTS, network.state_dict())


def read_plan(folder: Path) -> str:
    return (folder / PLAN).read_text(encoding="utf-8")


def load_weights(folder: Path, network: nn.Module) -> None:
    """Fill `network`. A missing or extra tensor is an error."""
    network.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS), strict=True)
