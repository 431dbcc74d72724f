"""Rounds of training as the server runs them: one at a time, each a `ribvert train` process at low priority."""

import os
import subprocess
import sys
import threading
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from monailabel.interfaces.tasks.train import TrainTask

from ribvert.journal import timestamp
from ribvert.retraining.progress import Progress, training_stats
from ribvert.retraining.steps import AUTO
from ribvert.studies.folder import Studies

NICENESS = 5  # requests come first, but a stream of them cannot starve a round
ACTIVE = ("SUBMITTED", "RUNNING")


@dataclass(eq=False)
class Job:
    task: str
    steps: int | None
    status: str
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    start_ts: str = field(default_factory=timestamp)
    end_ts: str | None = None
    details: deque[str] = field(default_factory=lambda: deque(["Starting"], maxlen=20))
    process: subprocess.Popen[str] | None = None
    ended: threading.Event = field(default_factory=threading.Event)

    def to_dict(self) -> dict[str, Any]:
        """In upstream's form."""
        details = list(self.details)
        state = {"id": self.id, "status": self.status, "request": {"model": self.task}, "start_ts": self.start_ts}
        return state | {"details": details} | ({"end_ts": self.end_ts, "result": details[-1]} if self.end_ts else {})


class Jobs:
    def __init__(self, studies: Studies, on_end: Callable[[], None]) -> None:
        self.all: list[Job] = []
        self._studies, self._on_end = studies, on_end
        self._lock = threading.Lock()

    def current(self) -> Job | None:
        return next((job for job in self.all if job.status in ACTIVE), None)

    def last(self) -> Job | None:
        return self.all[-1] if self.all else None

    def add(self, task: str, steps: int | None, queue: bool) -> Job | None:
        """None if one is running and this one is not to `queue`."""
        with self._lock:
            if self.current() and not queue:
                return None
            if waiting := next((job for job in self.all if (job.task, job.status) == (task, "SUBMITTED")), None):
                return waiting
            previous = self.last()
            # The plugin takes any status but RUNNING for the end.
            self.all.append(job := Job(task, steps, "SUBMITTED" if self.current() else "RUNNING"))
        threading.Thread(target=self._run, args=(job, previous), name="training", daemon=True).start()
        return job

    def stop(self) -> Job | None:
        """The round keeps its last checkpoint, and those that wait are dropped."""
        with self._lock:
            active = [job for job in self.all if job.status in ACTIVE]
            for job in active:
                job.status = "STOPPED"
                if job.process:
                    job.process.kill()
        for job in active:
            job.ended.wait()
        return active[0] if active else None

    def _run(self, job: Job, previous: Job | None) -> None:
        try:
            if previous:
                previous.ended.wait()
            if process := self._start(job):
                with process:
                    for line in process.stdout or ():
                        job.details.append(line.rstrip())
        finally:
            with self._lock:
                if job.status == "STOPPED":
                    job.details.append("Stopped. With the same labels, the next round goes on from here.")
                else:
                    job.status = "DONE" if job.process and job.process.returncode == 0 else "ERROR"
                job.end_ts = timestamp()
            if job.status != "DONE":
                with suppress(OSError):
                    self._progress(job).finish(job.details[-1])
            job.ended.set()
            self._on_end()

    def _progress(self, job: Job) -> Progress:
        return Progress(self._studies, job.task, lambda _: None)

    def _start(self, job: Job) -> subprocess.Popen[str] | None:
        """If the server dies, the process ends at its next line of output."""
        command = [sys.executable, "-P", "-m", "ribvert", "train", job.task, f"--studies={self._studies.folder}"]
        with self._lock:
            if job.status == "STOPPED":
                return None
            job.status = "RUNNING"
            self._progress(job).report(job.details[0])
            job.process = subprocess.Popen(
                [*command, f"--steps={job.steps or AUTO}"],
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                env={**os.environ, "PYTHONIOENCODING": "utf-8"},
                creationflags=getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0),
            )
        if os.name != "nt":
            os.setpriority(os.PRIO_PROCESS, job.process.pid, NICENESS)
        return job.process


class Trainer(TrainTask):
    """What clients see of a task's training."""

    def __init__(self, studies: Studies, jobs: Jobs, task: str) -> None:
        super().__init__(f"Fine-tunes the {task} model on this folder's labels. New weights serve only if no worse.")
        self._studies, self._jobs, self._task = studies, jobs, task

    def config(self) -> dict[str, Any]:
        """The options table is the one place where the plugin can show how a round ended."""
        return {"steps": AUTO, "last round": self.stats().get("message", "none")}

    def stats(self) -> dict[str, Any]:
        return training_stats(self._studies, self._task)

    def __call__(self, _request: dict[str, Any], _datastore: Any) -> dict[str, Any]:
        job = self._jobs.add(self._task, None, queue=True)
        assert job
        job.ended.wait()
        return job.to_dict()
