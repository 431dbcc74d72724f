import pytest

from ribvert.server.sessions import UploadSessions


@pytest.mark.parametrize("restarted", [False, True])
def test_a_session_that_was_cut_short_does_not_stop_the_clean_up(tmp_path, restarted):
    sessions = UploadSessions(tmp_path)
    for name in ("whole", "emptied", "cut"):
        (tmp_path / "scan.nii").write_bytes(b"scan")
        sessions.add_session(str(tmp_path / "scan.nii"), session_id=name)
    (tmp_path / "sessions/emptied/meta.info").write_bytes(b"")
    (tmp_path / "sessions/cut/meta.info").unlink()
    (UploadSessions(tmp_path) if restarted else sessions).remove_expired()
    assert [one.name for one in (tmp_path / "sessions").iterdir()] == ["whole"]
