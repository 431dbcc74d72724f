"""The MONAI Label app: `monailabel start_server --app apps/ribvert --studies DIR_OR_URL`."""

import atexit
import gc
import logging
import sys
import tempfile
import threading
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

from monailabel.interfaces.app import MONAILabelApp

from ribvert.analysis import TASKS, load_models, serving_weights
from ribvert.archive.home import folder_of, is_address, tie
from ribvert.errors import ArchiveError
from ribvert.heap import share_one_heap
from ribvert.ribs.names import LABELS
from ribvert.server.conf import checked_conf
from ribvert.server.datastore import Datastore
from ribvert.server.desk import Desk
from ribvert.server.harden import harden
from ribvert.server.login import Passes
from ribvert.server.runs import Runs
from ribvert.server.scoring import Scoring
from ribvert.server.sessions import UploadSessions
from ribvert.server.strategies import STRATEGIES
from ribvert.server.tasks import FracturesTask, MaskTask, RibsTask, VertebraeTask
from ribvert.server.training import Jobs, Trainer
from ribvert.server.watch import Watch
from ribvert.server.worker import Worker
from ribvert.studies.migration import migrate, open_studies
from ribvert.studies.users import Users
from ribvert.studies.worklist import Worklist

LOOK_AGAIN_S = 30
SWITCH_S = 0.001  # a request waits this long for the models' thread after each call to the system
logger = logging.getLogger(__name__)


class RibvertApp(MONAILabelApp):
    def __init__(self, app_dir: str, studies: str, conf: dict[str, str]) -> None:
        share_one_heap()
        self._conf = checked_conf(conf)
        if is_address(studies):
            tie(folder := Path(self._conf.folder or folder_of(studies)), studies)
            studies = str(folder.absolute())
        self.folder, self.worker = open_studies(studies), Worker()
        if self._conf.approved_only is not None:
            self.folder.change_settings(approved_only=self._conf.approved_only)
        ahead = self._conf.work_ahead
        models = {one.task: one(self.folder, self.worker) for one in (RibsTask, FracturesTask, VertebraeTask)}
        self.models = {**models, **{f"{task}_mask": MaskTask(models[task]) for task in TASKS[1:]}}
        self.watch = Watch(self.folder, ahead, self.worker.wake)
        self.worklist, self.jobs = Worklist(self.folder), Jobs(self.folder, on_end=self.worker.wake)
        self.scoring = Scoring(self.folder, lambda: not ahead or bool(self.jobs.current()), self.worker.wake)
        self.runs, self.desk, self.passes = Runs(), Desk(self.folder, self.worker), Passes()
        super().__init__(
            app_dir=app_dir,
            studies=studies,
            conf=conf,
            name="ribvert",
            description="Ribs, rib fractures and vertebrae. For research and annotation; not a medical device.",
            version=version("ribvert"),
            labels=list(LABELS),
        )

    def init_datastore(self) -> Datastore:
        return Datastore(self.folder)

    def init_infers(self) -> dict[str, Any]:
        return self.models

    def init_trainers(self) -> dict[str, Any]:
        return {task: Trainer(self.folder, self.jobs, task) for task in TASKS}

    def init_strategies(self) -> dict[str, Any]:
        return STRATEGIES

    def _load_sessions(self, load: bool = False) -> UploadSessions:  # noqa: ARG002 - Slicer cannot do without them
        return UploadSessions(self.folder.scratch)

    def info(self) -> dict[str, Any]:
        """Clients show the progress of the first trainer alone, so that is the one that ran last."""
        info: dict[str, Any] = super().info()
        weights = serving_weights(self.studies)
        for name, model in self.models.items():
            info["models"][name]["weights"] = weights[model.task].name
        if (job := self.jobs.current() or self.jobs.last()) and job.task in info["train_stats"]:
            info["train_stats"] = {job.task: None} | info["train_stats"]
        return info

    def on_init_complete(self) -> None:
        """Only a server calls this, and it does so before it binds its socket."""
        harden(self._conf.hosts, Users(self.folder.folder), self.passes, self._conf.has_outside_login)
        # Uploads and drafts are patients' data, and stay in their folder.
        self.folder.temporary.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.tempdir = str(self.folder.temporary)
        sys.setswitchinterval(SWITCH_S)
        super().on_init_complete()
        self.worker.submit(self._load)
        self.worker.start(self.scoring.next_chore)
        self.watch.start()
        atexit.register(self.worker.stop)
        atexit.register(self.jobs.stop)
        threading.Thread(target=self._keep_up, name="housekeeping", daemon=True).start()

    def _load(self) -> None:
        load_models(serving_weights(self.studies))
        gc.freeze()  # or each full collection would stop every thread for 0.3 s, to walk PyTorch's modules

    def _keep_up(self) -> None:
        """Notice the DICOM, and the scans with labels, that have been copied in or changed."""
        self.folder.tidy()
        while True:
            try:
                start = time.monotonic()
                self.folder.labelled()
                time.sleep(max(LOOK_AGAIN_S, 20 * (time.monotonic() - start)))
                migrate(self.folder)
            except ArchiveError:  # the watch reports it
                time.sleep(LOOK_AGAIN_S)
            except Exception:
                logger.exception("The studies folder could not be read")
                time.sleep(LOOK_AGAIN_S)
