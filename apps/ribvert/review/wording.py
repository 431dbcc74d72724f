"""A reading in words: the names of its parts, the chest-wall summary and the report text."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from ribvert.fractures.summary import Run
from ribvert.review.reading import Mark, Reading
from ribvert.review.validation import NOT_A_DEVICE, validations
from ribvert.ribs.cage import NUMBERING, Rib
from ribvert.ribs.names import SIDES
from ribvert.vertebrae.finding import Vertebra
from ribvert.vertebrae.levels import name_levels

NO_CANDIDATES = "no candidates above the threshold"
CRITERIA = {
    "six_or_more_fractures": "six or more fractures",
    "both_sides": "both sides",
    "flail_segment": "a flail segment",
    "three_or_more_displaced": "three or more displaced",
    "first_rib": "a first rib",
    "all_three_sectors": "all three sectors",
}


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count or 'no'} {one if count == 1 else many or f'{one}s'}"


def rib_title(rib: Rib) -> str:
    side = rib.side.capitalize()
    return f"{side} rib {rib.number}" if rib.number else f"{side} {'extra' if rib.extra else 'unnumbered'} rib"


def body_title(body: Vertebra, index: int) -> str:
    return body.level or f"Body {index + 1}"


def headline(reading: Reading, task: str) -> str:
    """One task's findings in a few words."""
    if task == "ribs":
        how = "as a reader numbered them" if reading.is_corrected(task) else NUMBERING[reading.numbering]
        return f"{counted(len(reading.ribs), 'rib')}, {how}" if reading.ribs else "no ribs were found"
    if task == "vertebrae":
        levels = [one.level for one in reading.bodies if one.level]
        span = " to ".join(dict.fromkeys([levels[0], levels[-1]])) if levels else "with no levels"
        graded = sum(bool(one.genant_grade) for one in reading.bodies)
        found = f"{counted(len(reading.bodies), 'body', 'bodies')}, {span}; {graded or 'none'} of grade 1 or more"
        return found if reading.bodies else "no vertebral bodies were found"
    if not reading.ribs and not reading.marks and not reading.is_corrected(task):
        return "not searched, as no ribs were found"
    verdicts = Counter(one.verdict for one in reading.marks)
    parts = [counted(verdicts["candidate"], "candidate")] if verdicts["candidate"] else []
    parts += [f"{verdicts[verdict]} {verdict}" for verdict in ("accepted", "rejected") if verdicts[verdict]]
    return ", ".join(parts) or NO_CANDIDATES + ", and the reader added none" * reading.is_corrected(task)


def chest_wall_lines(reading: Reading) -> list[str]:
    if not (wall := reading.chest_wall):
        return ["No ribs were found, so there was nothing to search."] if "fractures" in reading.tasks else []
    if not wall.fractures_per_rib:
        return ["Nothing is marked on the ribs, which does not rule out a fracture."]
    per_side = {
        side: [
            f"{rib.number or ('extra' if rib.extra else 'unnumbered')}{f' ({count} places)' * (count > 1)}"
            for rib in reading.ribs
            if rib.side == side and (count := wall.fractures_per_rib.get(rib))
        ]
        for side in reversed(SIDES)
    }
    is_healing = any(one.type == "healing" and one.verdict != "rejected" for one in reading.placed)
    met = ", ".join(CRITERIA[name] for name, is_met in wall.ribscore_criteria.items() if is_met)
    return [
        *(f"{side.capitalize()} ribs involved: {', '.join(own)}." for side, own in per_side.items() if own),
        f"Series: {_runs(wall.series)}.",
        f"Flail segment: {_runs(wall.flail_segments)}.",
        f"RibScore: {'at least ' * wall.lower_bound}{wall.ribscore} of 6{f' ({met})' * bool(met)}.",
        *["Healing fractures count towards neither flail nor RibScore."] * is_healing,
        *["Provisional until a reader has decided on every candidate."] * wall.provisional,
        *["Some ribs are out of view or have no number."] * wall.lower_bound,
    ]


def lordosis_lines(reading: Reading) -> list[str]:
    angles = ((name.replace("_", "-"), angle) for name, angle in reading.lordosis.items() if angle is not None)
    return [f"Lordosis {name}: {angle:.0f}°" for name, angle in angles]


def notes(reading: Reading) -> Iterator[str]:
    """The models' warnings, and what a reader's own numbering has put at odds."""
    yield from reading.notes
    for task in filter(reading.doubted, reading.tasks):
        yield f"The label of the {task} is {reading.doubted(task).replace('_', ' ')}, so it is not final."
    titles = Counter([*(rib_title(rib) for rib in reading.ribs if rib.number), *(one.level for one in reading.bodies)])
    yield from (f"{title} occurs {count} times." for title, count in titles.items() if title and count > 1)
    if reading.ribs and reading.bodies and (reading.is_corrected("ribs") or reading.is_corrected("vertebrae")):
        by_ribs, _ = name_levels(np.array([one.landmarks for one in reading.bodies]), False, reading.ribs)
        for body, level in zip(reading.bodies, by_ribs, strict=True):
            if body.level and level and level.startswith("T") and level != body.level:
                yield f"The levels and the rib numbers disagree: by its ribs, {body.level} would be {level}."
                break


def report_text(reading: Reading) -> str:
    sections = {
        "Ribs": [_sentence(headline(reading, "ribs"))] if "ribs" in reading.tasks else [],
        "Rib fractures": _fracture_lines(reading) if "fractures" in reading.tasks else [],
        "Chest wall": chest_wall_lines(reading),
        "Vertebrae": _vertebra_lines(reading) if "vertebrae" in reading.tasks else [],
        "Notes": list(notes(reading)),
        "Validation": [
            NOT_A_DEVICE,
            *(f"{one.task.capitalize()}: {one.headline}" for one in validations(reading.weights)),
        ],
    }
    return "\n\n".join("\n".join([title.upper(), *lines]) for title, lines in sections.items() if lines)


def in_list_order(reading: Reading) -> list[Mark]:
    """The right ribs and then the left, each from the top and from the spine, and last what lies on no rib."""

    def place(mark: Mark) -> tuple[int, int, float]:
        one = reading.placed.get(mark)
        return (int(one.rib.side == "left"), reading.ribs.index(one.rib), one.distance_mm) if one else (2, 0, 0)

    return sorted(reading.marks, key=place)


def _fracture_lines(reading: Reading) -> list[str]:
    threshold = f" The score threshold is {reading.threshold}." * bool(reading.threshold)
    lines = [_sentence(headline(reading, "fractures")) + threshold]
    for mark in in_list_order(reading):
        if mark.verdict != "rejected":
            one = reading.placed.get(mark)
            where = f"{rib_title(one.rib)}, {one.sector}" if one else "On no traced rib"
            kind = f", {mark.type.replace('_', '-')}{' (by the model)' * (not mark.stated_type)}" if mark.type else ""
            state = f"{mark.verdict}, score {mark.score:.2f}" if mark.score else "added by a reader"
            lines.append(f"- {where}{kind}: {state}.")
    return lines


def _vertebra_lines(reading: Reading) -> list[str]:
    whose = ", with a reader's landmarks" * reading.is_corrected("vertebrae")
    lines = [_sentence(headline(reading, "vertebrae") + whose)]
    for index, one in enumerate(reading.bodies):
        if one.genant_grade:
            heights = f"{' / '.join(f'{height:.1f}' for height in one.heights)} {reading.units}"
            lines.append(f"- {body_title(one, index)}: {one.deformity}. Anterior / middle / posterior: {heights}.")
    return lines + [f"{line}." for line in lordosis_lines(reading)]


def _runs(runs: Iterable[Run]) -> str:
    return "; ".join(f"{run.side} ribs {run.ribs[0]} to {run.ribs[-1]}" for run in runs) or "none"


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
