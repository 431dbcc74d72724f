"""Finding a series again after an anonymiser gave each of its slices a series UID or number of its own."""

from collections import Counter, defaultdict
from contextlib import suppress

from ribvert.imaging.dicom.files import DAMAGE, read_header
from ribvert.imaging.dicom.order import MIN_SLICES, count_positions, is_one_run
from ribvert.imaging.dicom.slices import ANATOMICAL, Key, Slice
from ribvert.imaging.dicom.stacks import grouped, same_grid, split_warnings, stacks_of

PATIENT = ("PatientID", "PatientName")
SHARED = ("StudyInstanceUID", "FrameOfReferenceUID", "SeriesDescription", "SeriesTime", "ConvolutionKernel")
MOST_PICTURES = 10  # more lone slices on one grid were not picked out one by one
JOINED = "Each DICOM slice has a series UID or number of its own, so they were joined by their positions."
UNJOINED = (
    "Slices that each have a DICOM series UID or number of their own cannot be read as one scan, "
    "as they are unevenly spaced or differ in study, frame of reference or series details."
)

type Run = tuple[Key, list[Slice], tuple[str, ...]]  # with its warnings
type Loose = dict[tuple[str, ...], dict[Key, Slice]]  # by the values of `PATIENT` and `SHARED`


def loose_slices(slices: dict[Key, list[Slice]]) -> Loose:
    """The CT and MR slices that are each their whole series."""
    loose: Loose = defaultdict(dict)
    for key, own in slices.items():
        if len(own) == 1 and key[2] in ANATOMICAL:
            with suppress(*DAMAGE):
                if header := read_header(own[0].file):
                    loose[tuple(str(header.get(keyword) or "") for keyword in (*PATIENT, *SHARED))][key] = own[0]
    return loose


def joined(loose: Loose) -> list[Run]:
    """The even runs among them. A UID, or else a number, that several still share tells two series apart."""
    runs = []
    for pool in loose.values():
        uids, numbers = Counter(key[0] for key in pool), Counter(key[1] for key in pool)
        series: dict[tuple[str | int, str], list[Key]] = defaultdict(list)
        for key in pool:
            uid, number, modality = key
            shared = uid if uids[uid] >= MIN_SLICES else number if numbers[number] >= MIN_SLICES else ""
            series[shared, modality].append(key)
        for keys in series.values():
            first = min(keys, key=lambda key: key[1])
            stacks = stacks_of(pool[key] for key in keys)
            runs += [(first, one, (JOINED, *split_warnings(one, stacks))) for one in stacks if is_one_run(one)]
    return runs


def has_unjoined(loose: Loose, runs: list[Run]) -> bool:
    """Whether what is left over is one patient's series, and so no set of pictures."""
    taken = {one.file for _, stack, _ in runs for one in stack}
    patients: dict[tuple[str, ...], list[Slice]] = defaultdict(list)
    for values, pool in loose.items():
        patients[values[: len(PATIENT)]] += [one for one in pool.values() if one.file not in taken]
    return any(count_positions(stack) > MOST_PICTURES for own in patients.values() for stack in grouped(own, same_grid))
