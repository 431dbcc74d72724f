"""200 mixed requests from eight clients, a quarter of them bad: `python benchmarks/load.py [CT.nii.gz]`.

It starts a server of its own on loopback, with simulated scans or that CT. Meanwhile another client keeps asking for
`/info/`.
"""

import json
import random
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import requests

import ribvert
from live_server import live_server
from phantoms import chest_phantom, spine_phantom
from ribvert.formats.label_map import write_label_map
from ribvert.formats.markups import write_bodies
from ribvert.phantoms.spine import LEVELS

REQUESTS, CLIENTS, OTHER_SCANS = 200, 8, 300
Check = Callable[[requests.Response], bool]
Request = tuple[str, str, dict[str, object], Check]


def prepare(home: Path, own_ct: str | None) -> tuple[list[Request], list[Request]]:
    """The good and the bad ones, each with the check of its reply."""
    (studies := home / "studies").mkdir()
    spine = spine_phantom(spacing_mm=2, width_mm=60)
    write_label_map(spine.scan.voxels, spine.scan.grid, studies / "spine.nii.gz")
    if own_ct:  # the right answers are those that it gives alone
        alone = ribvert.analyze(shutil.copyfile(own_ct, studies / "chest.nii.gz"), ["fractures"])
        ribs, fractures = alone.ribs, alone.fractures
    else:
        chest = chest_phantom(spacing_mm=2.5)
        write_label_map(chest.scan.voxels, chest.scan.grid, studies / "chest.nii.gz")
        ribs, fractures = chest.cage.ribs, ()
    for count in range(OTHER_SCANS):
        (studies / f"z{count}.nii.gz").hardlink_to(studies / "spine.nii.gz")
    write_bodies(dict(zip((*LEVELS, "S1"), spine.bodies, strict=True)), home / "label.json")
    ct, column, label = (
        one.read_bytes() for one in (studies / "chest.nii.gz", studies / "spine.nii.gz", home / "label.json")
    )

    def has_ribs(reply: requests.Response) -> bool:
        return [rib["name"] for rib in reply.json()["ribs"]] == [rib.name for rib in ribs]

    def has_fractures(reply: requests.Response) -> bool:
        return len(reply.json()["fractures"]) == len(fractures)

    def has_levels(reply: requests.Response) -> bool:
        return [one["level"] for one in reply.json()["vertebrae"]][:5] == list(LEVELS)

    def says(status: int, words: str) -> Check:
        return lambda reply: reply.status_code == status and words in reply.json()["detail"]

    def sending(key: str, name: str, content: bytes, **params: object) -> dict[str, object]:
        return {"files": {key: (name, content)}, "data": {"params": json.dumps(params)}}

    good: list[Request] = [
        ("POST", "infer/ribs?output=json", sending("file", "a.nii.gz", ct), has_ribs),
        ("POST", "infer/vertebrae?output=json", sending("file", "a.nii.gz", column), has_levels),
        ("POST", "infer/ribs?image=chest&output=json", {}, has_ribs),
        ("POST", "infer/fractures_mask?image=chest&output=json", {}, has_fractures),
        ("POST", "infer/vertebrae?image=spine&output=json", {}, has_levels),
        (
            "PUT",
            "datastore/label?image=spine",
            sending("label", "a.json", label),
            lambda reply: "stored" in reply.json(),
        ),
        (
            "PUT",
            "datastore/?image=chest",
            sending("file", "a.nii.gz", ct),
            lambda reply: reply.json()["image"] == "chest",
        ),
        ("GET", "datastore/image?image=chest", {}, lambda reply: reply.content == ct),
        ("POST", "activelearning/first", {}, lambda reply: "id" in reply.json()),
        ("POST", "review/open?image=spine", {}, lambda reply: len(reply.json()["reading"]["bodies"]) >= 5),
    ]
    bad: list[Request] = [
        ("POST", "infer/ribs", sending("file", "a.nii.gz", ct[: len(ct) // 2]), says(422, "cut short")),
        ("POST", "infer/ribs", sending("file", "a.nii.gz", b"some text"), says(422, "The file")),
        ("POST", "infer/ribs", sending("file", "a.txt", ct), says(422, "must end in")),
        ("POST", "infer/ribs?image=../chest", {}, says(404, "no scan called")),
        ("POST", "infer/liver?image=chest", {}, says(404, "must be one of")),
        ("POST", "infer/fractures", sending("file", "a.nii.gz", ct, threshold="high"), says(422, "threshold")),
        ("PUT", "datastore/label?image=chest", sending("label", "a.nii.gz", column), says(422, "not on the grid")),
        ("PUT", "datastore/label?image=spine", sending("label", "a.json", label[:999]), says(422, "not valid JSON")),
        ("POST", "activelearning/first", {"data": "[" * 10**5}, says(422, "not valid JSON")),
        ("DELETE", "datastore/image?id=chest", {}, says(403, "does not offer")),
    ]
    return good, bad


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        good, bad = prepare(home := Path(scratch), next(iter(sys.argv[1:]), None))
        draw, plan = random.Random(0), []
        while len(plan) < REQUESTS:  # every forty hold the same mix
            plan += draw.sample(3 * good + bad, 40)
        command = [Path(sys.executable).with_name("ribvert"), "serve", home / "studies", "--conf", "work_ahead", "off"]
        with live_server(command, home / "log") as server:
            memory, waits, ended = [], [], threading.Event()

            def send(request: Request) -> bool:
                method, path, options, check = request
                reply = requests.request(method, f"{server.url}/{path}", **options)
                memory.append(psutil.Process(server.process.pid).memory_info().rss / 1e6)
                if not (is_right := reply.ok == (request in good) and check(reply)):
                    print(f"Wrong: {method} {path}: {reply.status_code} {reply.text[:200]}")
                return is_right

            def poll() -> None:
                while not ended.wait(0.2):
                    start = time.perf_counter()
                    requests.get(f"{server.url}/info/").raise_for_status()
                    waits.append(1000 * (time.perf_counter() - start))

            requests.get(f"{server.url}/info/").raise_for_status()
            with ThreadPoolExecutor(CLIENTS) as clients, ThreadPoolExecutor(1) as other:
                polling, start = other.submit(poll), time.perf_counter()
                try:
                    right = sum(clients.map(send, plan))
                finally:
                    ended.set()
                polling.result()
    print(f"{right} of {len(plan)} right or clearly refused, in {time.perf_counter() - start:.0f} s")
    for first in range(0, REQUESTS, 50):
        own = memory[first : first + 50]
        print(f"MB after requests {first + 1} to {first + 50}: median {np.median(own):.0f}, most {max(own):.0f}")
    print(f"/info/, ms, of {len(waits)}: median, 99% and most", np.percentile(waits, (50, 99, 100)).round())


if __name__ == "__main__":
    main()
