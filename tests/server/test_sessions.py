from ribvert.server.sessions import UploadSessions


def test_a_session_that_was_cut_short_does_not_stop_the_next_start(tmp_path):
    sessions = UploadSessions(tmp_path)
    for name in ("whole", "cut"):
        (tmp_path / "scan.nii").write_bytes(b"scan")
        sessions.add_session(str(tmp_path / "scan.nii"), session_id=name)
    (tmp_path / "sessions/cut/meta.info").write_bytes(b"")
    assert list(UploadSessions(tmp_path)) == ["whole"]
    assert not (tmp_path / "sessions/cut").exists()
