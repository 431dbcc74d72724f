"""One scan's findings in a few lines of text."""

from collections.abc import Iterator

from ribvert.findings import Findings
from ribvert.fractures.finding import CAVEAT
from ribvert.ribs.cage import NUMBERING
from ribvert.vertebrae import finding as vertebrae


def summary(findings: Findings) -> tuple[str, ...]:
    """The first line is about the ribs, and empty if they were not sought."""
    count = len(findings.ribs)
    found = f"{count} rib{'s' * (count > 1)}, {NUMBERING[findings.rib_numbering]}" if count else "no ribs"
    warnings = (f"  warning: {one}" for one in findings.warnings)
    return (found if findings.cage else "", *_fracture_lines(findings), *_vertebra_lines(findings), *warnings)


def _fracture_lines(findings: Findings) -> Iterator[str]:
    if not (wall := findings.chest_wall):
        return
    for one in findings.fractures:
        yield f"  fracture candidate: {one.rib.name}, {one.sector}, {one.type}, score {one.score:.2f}"
    score = f"provisional RibScore {'at least ' * wall.lower_bound}{wall.ribscore}"
    summary = score if findings.fractures else "no candidates above the threshold"
    yield f"  fractures: {summary}. {CAVEAT}"


def _vertebra_lines(findings: Findings) -> Iterator[str]:
    if not findings.vertebrae:
        return
    for count, one in enumerate(findings.vertebrae, start=1):
        if one.genant_grade:
            yield f"  vertebral deformity: {one.level or f'body {count}'}, {one.deformity}"
    levels = [one.level for one in findings.vertebrae if one.level]
    parts = [f"{len(findings.vertebrae)} measured", f"{levels[0]} to {levels[-1]}" if levels else "not named"]
    angles = findings.lordosis_degrees.items()
    parts += [f"lordosis {name.replace('_', '-')} {angle:.0f} degrees" for name, angle in angles if angle is not None]
    yield f"  vertebrae: {', '.join(parts)}. {vertebrae.CAVEAT}"
