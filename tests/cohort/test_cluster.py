"""A cohort on a Dask cluster of two processes, with the shipped weights."""

import os
from unittest import mock

import psutil
import pytest

from ribvert.cli import batch, main
from ribvert.formats.tables import read_table

distributed = pytest.importorskip("distributed")
SCANS = 10


@mock.patch.dict(os.environ)  # Dask sets its workers' allocator options here, where later tests would inherit them
def test_a_worker_killed_half_way_loses_no_scan(tmp_path, save, air, monkeypatch, capsys):
    for number in range(SCANS):
        save(tmp_path / "tree" / f"p{number}" / "ct.nii", number)
    (tmp_path / "tree" / "text.nii").write_text("not a scan")
    told, killed, tell = [], [], batch._tell
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **local) as cluster, distributed.Client(cluster) as client:
        pids = client.run(os.getpid)

        def kill_a_busy_worker(outcome, out):
            tell(outcome, out)
            told.append(outcome)
            if len(told) == SCANS // 2:
                busy = client.processing()
                killed.append(psutil.Process(pids[max(pids, key=lambda worker: len(busy[worker]))]))
                killed[0].kill()

        monkeypatch.setattr(batch, "_tell", kill_a_busy_worker)
        command = ["analyze", str(tmp_path / "tree"), "--out", str(tmp_path / "out"), "--tasks", "ribs", "--no-report"]
        assert main([*command, "--scheduler", cluster.scheduler_address]) == 1
    assert not killed[0].is_running()
    bad, *rows = read_table(tmp_path / "out" / "scans.csv", ["scan"])
    assert [(row["scan"], row["scan_id"]) for row in rows] == [(f"p{k}_ct", air(k).fingerprint()) for k in range(SCANS)]
    assert "no NIfTI header" in bad["error"]

    assert main(command) == 1
    assert f"{SCANS} done before, 1 failed" in capsys.readouterr().out


def test_an_address_that_is_no_scheduler_is_refused(tmp_path, capsys):
    assert main(["analyze", str(tmp_path), "--out", str(tmp_path / "out"), "--scheduler", "nonsense://x"]) == 2
    assert "No Dask scheduler" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
