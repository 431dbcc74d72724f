"""One round: fine-tune the serving weights on a site's labels, check the result, and keep it as a version."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from ribvert.analysis import prepared, serving_weights
from ribvert.errors import InputError, SeriesError
from ribvert.learning import processes
from ribvert.learning.loop import Schedule
from ribvert.learning.store import meet_halfway
from ribvert.learning.versions import Weights
from ribvert.retraining.course import Case, Course
from ribvert.retraining.fractures import FractureCourse
from ribvert.retraining.patients import patient_keys
from ribvert.retraining.preparation import shelve
from ribvert.retraining.progress import Progress
from ribvert.retraining.promotion import Cases, examine
from ribvert.retraining.ribs import RibCourse
from ribvert.retraining.split import FEWEST_TRAINING, FEWEST_VALIDATION, Item, Official, count_patients, split
from ribvert.retraining.stopped import Asked, Round, long_round, note_round
from ribvert.retraining.vertebrae import VertebraCourse
from ribvert.studies.folder import Studies
from ribvert.studies.labels import Label
from ribvert.studies.origins import origins_in
from ribvert.studies.scans import digest

COURSES: dict[str, type[Course[Any]]] = {one.task: one for one in (RibCourse, FractureCourse, VertebraCourse)}
CHECKPOINT_STEPS = 10
EXAMPLES = "examples"
WAIT_S = 20  # for a round that is being stopped


def train(
    studies: Studies,
    task: str,
    *,
    steps: int | None = None,
    scans: int | None = None,
    seed: int = 0,
    afresh: bool = False,
    say: Callable[[str], None] = print,
) -> Weights | None:
    """The new version, promoted or not, or None if there are too few labels. `say` gets each line of progress.

    `scans` is the most to train on, if not a short round's few. `afresh` lets a stopped long round be discarded.
    """
    with _alone(studies, task):
        course, progress = COURSES[task](serving_weights(studies.folder)), Progress(studies, task, say)
        home, asked = studies.scratch / "training" / task, {"steps": steps, "scans": scans, "seed": seed}
        stopped = None if afresh else processes.from_first(lambda: long_round(home, course, asked))
        plan = stopped or processes.from_first(lambda: _plan(studies, course, steps, scans, seed, progress))
        return _run(studies, course, plan, asked, home, progress) if plan else None


@contextmanager
def _alone(studies: Studies, task: str) -> Iterator[None]:
    (folder := studies.scratch / "training").mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / f"{task}.lock", timeout=WAIT_S)
    try:
        processes.from_first(lambda: bool(lock.acquire()))
    except Timeout as error:
        raise InputError(f"The {task} model is already being trained in this studies folder.") from error
    try:
        yield
    finally:
        lock.release()


def _plan(
    studies: Studies, course: Course[Any], steps: int | None, scans: int | None, seed: int, progress: Progress
) -> Round | None:
    progress.report("Reading the labels")
    rounds = [entry.record for entry in studies.versions(course.task).rounds()]
    items, checked, official = list(_items(studies, course, progress)), set[str](), _official(studies)
    limits = course.limits.for_scans(min(scans, len(items))) if scans else course.limits
    while True:  # only the scans that decide whether there is a round need be read
        training, validation = split(items, rounds, limits, official)
        deciding = training[: course.limits.training_scans] + validation
        if not (waiting := [one for one in deciding if one.scan not in checked]):
            break
        checked.update(one.scan for one in waiting)
        unsuited = {one.scan for one in waiting if not _suits(studies, course.task, one, progress)}
        items = [one for one in items if one.scan not in unsuited]
    if tests := len({one.scan_id for one in items} & {one.scan_id for one, where in official if where == "test"}):
        progress.report(f"Left out {tests} official test scans")
    if count_patients(training) < FEWEST_TRAINING or count_patients(validation) < FEWEST_VALIDATION:
        progress.finish(
            f"Too few labelled scans to tell whether training helps, so the current weights stay: {course.task} has "
            f"{len(items)} to learn from, of {count_patients(items)} patients. A round needs {FEWEST_TRAINING} "
            f"patients to train on, and {FEWEST_VALIDATION} to validate on that no round has trained on."
        )
        return None
    if not any(one.telling for one in validation):
        progress.finish(
            "Too few labelled scans to tell whether training helps, so the current weights stay: no patient who "
            "could validate has a fracture, so weights that see none would pass."
        )
        return None
    if not scans and len(training) == limits.training_scans:
        progress.report(f"A short round trains on {len(training)} scans: `ribvert train --scans all` takes every one")
    return Round(
        parent=course.serving[course.task].version,
        training=training,
        validation=validation,
        steps=steps or int(np.clip(limits.steps_a_scan * len(training), *limits.steps)),
        seed=1000 * seed + len(rounds),
        processes=processes.count(),
    )


def _items(studies: Studies, course: Course[Any], progress: Progress) -> Iterator[Item]:
    task, settings, labelled, places = course.task, studies.settings, studies.labelled(), studies.scans.places()
    for name in sorted((studies.labelled_names() & places.keys()) - labelled.keys()):
        progress.report(f"Left out {name}: the scan has changed since it was labelled, or cannot be read")
    for name, labels in labelled.items():
        if label := labels.for_training(task, settings["approved_only"]):
            identity = studies.scans.identity(name, places.get(name))
            patient = patient_keys(name, identity.patient, settings["patients"].get(name))
            yield Item(
                scan=name,
                scan_id=identity.scan_id,
                version=label.version,
                patient=patient,
                telling=course.is_telling(label.file),
            )
        elif versions := labels.versions(task):
            progress.report(f"Left out {name}: its label is {versions[-1].state.replace('_', ' ')}, and not approved")


def _official(studies: Studies) -> Official:
    """Even of scans that have left the folder, or have no label, since a copy or a later visit may be here."""
    stated = studies.settings["patients"]
    return [
        (Item(scan=labels.name, scan_id=labels.scan_id, version=0, patient=[*keys, origin.patient_key]), origin.split)
        for labels in studies.all_labels()
        for keys in [patient_keys(labels.name, None, stated.get(labels.name))]
        for origin in origins_in(labels)
    ]


def _credits(studies: Studies, items: Sequence[Item]) -> list[str]:
    """It reads no scan, as one may have gone during a long round."""
    ids = {one.scan_id for one in items}
    return sorted({one.credit for own in studies.all_labels() if own.scan_id in ids for one in origins_in(own)})


def _suits(studies: Studies, task: str, item: Item, progress: Progress) -> bool:
    try:
        prepared(studies.scans.read(item.scan), (task,))
    except (InputError, SeriesError) as error:
        progress.report(f"Left out {item.scan}: {error}")
        return False
    return True


def _label(studies: Studies, task: str, item: Item) -> Label:
    return studies.labels(item.scan).get(task, item.version)


def _case(studies: Studies, course: Course[Any], item: Item) -> Case[Any]:
    scan, is_ct, _ = prepared(studies.scans.read(item.scan), (course.task,))
    return Case(scan, is_ct, course.truth(_label(studies, course.task, item).file, scan))


def _run(
    studies: Studies, course: Course[Any], plan: Round, asked: Asked, home: Path, progress: Progress
) -> Weights | None:
    folder, shelf = home / digest(str(plan)), home / EXAMPLES
    if not processes.rank():
        for abandoned in set(home.glob("*")) - {folder, shelf}:
            shutil.rmtree(abandoned)
        note_round(folder, plan, asked)
    if not (examples := shelve(course, plan.training, partial(_case, studies, course), plan.seed, shelf, progress)):
        progress.finish("The training scans have nothing to learn from, so the current weights stay.")
        return None
    # Batch norm keeps its statistics, which come from far more kinds of scan than one site has.
    schedule = Schedule(
        steps=plan.steps, warmup_steps=10, settled_share=1, checkpoint_steps=CHECKPOINT_STEPS, seed=plan.seed
    )
    for checkpoint in course.train(examples, schedule, folder):
        line = f"Step {checkpoint.step} of {plan.steps}, loss {sum(checkpoint.losses.values()):.3f}"
        progress.report(line, 0.2 + 0.65 * checkpoint.step / plan.steps)
    if processes.rank():
        return None

    progress.report(f"Checking the new weights on {len(plan.validation)} validation scans and on the basics", 0.9)
    return _conclude(studies, course, plan, folder, progress)


def _conclude(studies: Studies, course: Course[Any], plan: Round, folder: Path, progress: Progress) -> Weights:
    def validation() -> Cases:
        return ((one.scan, _case(studies, course, one)) for one in plan.validation)

    versions, serving = studies.versions(course.task), course.serving[course.task]
    before = {name: course.error_of(serving, case) for name, case in validation()}
    if halfway := bool(np.mean(list(before.values())) < course.limits.sound):
        meet_halfway(serving.folder, folder)
    earlier = {entry.number: entry.record.get("figures", {}) for entry in versions.rounds()}.get(plan.parent, {})
    approved = [one.scan for one in plan.validation if _label(studies, course.task, one).state == "approved"]
    verdict = examine(course, Weights(folder), validation(), before, earlier.get("basics", {}), approved)
    promoted, reason = verdict.promoted, verdict.reason
    if versions.serving().version != plan.parent:
        promoted, reason = False, f"the weights were rolled back during the round; {reason}"
    details = {"reason": reason, "figures": verdict.figures, "halfway": halfway}
    details["credits"] = _credits(studies, plan.training)
    record = {key: value for key, value in asdict(plan).items() if key != "parent"} | details
    new = versions.add(folder, parent=plan.parent, promoted=promoted, details=record)
    shutil.rmtree(folder.parent)
    outcome = "is promoted and now serves" if promoted else "is not promoted, so the current weights stay"
    progress.finish(f"Version {new.version} of {course.task} {outcome}: {reason}.")
    return new
