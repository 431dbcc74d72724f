"""The MONAI Label app: `monailabel start_server --app apps/ribvert --studies DIR`."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import HTTPException
from monailabel.interfaces.app import MONAILabelApp
from monailabel.tasks.activelearning.first import First
from monailabel.tasks.activelearning.random import Random

from ribvert.ribs.names import LABELS
from ribvert.server.datastore import StudiesFolder
from ribvert.server.harden import harden
from ribvert.server.sessions import UploadSessions
from ribvert.server.tasks import FracturesTask, RibsTask, VertebraeTask, warm_up


class RibvertApp(MONAILabelApp):
    def __init__(self, app_dir: str, studies: str, conf: dict[str, str]) -> None:
        super().__init__(
            app_dir=app_dir,
            studies=studies,
            conf=conf,
            name="ribvert",
            description="Ribs, rib fractures and vertebrae. For research and annotation; not a medical device.",
            version=version("ribvert"),
            labels=list(LABELS),
        )

    def init_datastore(self) -> StudiesFolder:
        return StudiesFolder(self.studies)

    def init_infers(self) -> dict[str, Any]:
        return {"ribs": RibsTask(), "fractures": FracturesTask(), "vertebrae": VertebraeTask()}

    def init_strategies(self) -> dict[str, Any]:
        return {"random": Random(), "first": First()}

    def _load_sessions(self, load: bool = False) -> UploadSessions:  # noqa: ARG002 - Slicer cannot do without them
        return UploadSessions(Path(self.studies))

    def on_init_complete(self) -> None:
        """Only a server calls this, and it does so before it binds its socket."""
        harden(extra_hosts=self.conf.get("hosts", "").replace(",", " ").split())
        super().on_init_complete()
        warm_up()

    def next_sample(self, request: dict[str, Any]) -> Any:
        if str(request.get("strategy")) not in self._strategies:
            raise HTTPException(404, f"The strategy must be one of {', '.join(self._strategies)}.")
        return super().next_sample(request)
