"""The first cases of `benchmarks/fuzz.py`."""

import pytest

from fuzz import Target


@pytest.mark.parametrize("parser", ["markups", "tables", "sheets"])
def test_spoilt_labels_are_read_or_refused(parser, tmp_path):
    target = Target(tmp_path)
    outcomes = target.run(getattr(target, parser), range(150))
    assert min(outcomes["read"], outcomes["refused"]) > 10
