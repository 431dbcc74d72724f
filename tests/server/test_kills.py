"""`benchmarks/kills.py` does the same 50 times, and `test_journal.py` kills the writer alone that often."""

from kills import CLIENTS, kill_repeatedly, make_site


def test_a_killed_server_loses_no_acknowledged_label_and_leaves_no_broken_file(tmp_path):
    make_site(tmp_path)
    assert kill_repeatedly(tmp_path, kills=2, longest_wait_s=1)["acknowledged"] >= 2 * CLIENTS
