"""Weights on disk: a folder with `weights.safetensors` and the `plan.json` that rebuilds their network."""

from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
from torch import Tensor, nn

SHIPPED = Path(__file__).parents[1] / "weights"
WEIGHTS = "weights.safetensors"
PLAN = "plan.json"


def write_atomically(path: Path, content: bytes) -> None:
    """A reader, or a run after a crash, finds the old file or the new one and never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(content)
    partial.replace(path)


def save_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    write_atomically(path, safetensors.torch.save({name: value.cpu().contiguous() for name, value in tensors.items()}))


def save_model(folder: Path, network: nn.Module, plan_json: str) -> None:
    write_atomically(folder / PLAN, plan_json.encode())
    save_tensors(folder / WEIGHTS, network.state_dict())


def read_plan(folder: Path) -> str:
    return (folder / PLAN).read_text(encoding="utf-8")


def load_weights(folder: Path, network: nn.Module) -> None:
    """Fill `network`. A missing or extra tensor is an error."""
    network.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS), strict=True)
