"""The sizes of a Foveal network. Presets are data: one network class builds them all."""

import json
from dataclasses import dataclass

from ribvert.learning.plan import Plan


@dataclass(frozen=True, kw_only=True)
class LevelPlan:
    """One resolution level. Each number in `before` and `after` is the dilation of one 3 x 3 x 3 convolution."""

    channels: int
    before: tuple[int, ...]  # on the image alone
    after: tuple[int, ...]  # once the coarser level has been joined in
    padded: bool
    patch: int  # side of a training patch, in output voxels

    @property
    def margin(self) -> int:
        """Voxels by which the input must exceed the output on each side."""
        return 0 if self.padded else sum(self.before + self.after)

    @property
    def context_margin(self) -> int:
        """The same for the coarser level's features, in that level's voxels."""
        return 0 if self.padded else (sum(self.after) + 1) // 2


@dataclass(frozen=True, kw_only=True)
class RibPlan(Plan):
    """Three levels, each at half the voxel size of the one before."""

    coarse: LevelPlan
    middle: LevelPlan
    fine: LevelPlan
    fine_mm: float = 1.5

    def __post_init__(self) -> None:
        for wide, narrow in ((self.coarse, self.middle), (self.middle, self.fine)):
            spare = wide.patch - narrow.patch / 2 - 2 * narrow.context_margin
            if spare < 0 or spare % 2:
                msg = f"a patch of {wide.patch} cannot be cropped evenly to feed one of {narrow.patch}"
                raise ValueError(msg)

    @property
    def levels(self) -> tuple[LevelPlan, LevelPlan, LevelPlan]:
        return self.coarse, self.middle, self.fine

    @property
    def spacings_mm(self) -> tuple[float, float, float]:
        return 4 * self.fine_mm, 2 * self.fine_mm, self.fine_mm

    @classmethod
    def from_json(cls, text: str) -> RibPlan:
        fields = json.loads(text)
        for name in ("coarse", "middle", "fine"):
            level = fields[name]
            fields[name] = LevelPlan(**level | {"before": tuple(level["before"]), "after": tuple(level["after"])})
        return cls(**fields)


PRESETS = {
    # The paper fixes the three levels and the four classes. Unpadded stacks follow the Foveal FCN that it cites;
    # neither text gives us the widths, so those are ours.
    "paper": RibPlan(
        coarse=LevelPlan(channels=64, before=(1, 1, 1), after=(1, 1, 1), padded=False, patch=24),
        middle=LevelPlan(channels=64, before=(1, 1, 1), after=(1, 1, 1), padded=False, patch=32),
        fine=LevelPlan(channels=32, before=(1, 1, 1), after=(1, 1, 1), padded=False, patch=48),
    ),
    "compact": RibPlan(
        coarse=LevelPlan(channels=32, before=(1, 1), after=(3, 3, 3, 3, 1), padded=True, patch=30),
        middle=LevelPlan(channels=32, before=(1, 1), after=(1, 1, 1), padded=True, patch=28),
        fine=LevelPlan(channels=16, before=(1, 1), after=(1, 1), padded=False, patch=28),
    ),
}
