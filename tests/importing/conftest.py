import pytest

from ribvert.cli import main
from ribvert.formats.label_map import write_label_map
from ribvert.studies.folder import Studies


@pytest.fixture
def studies(tmp_path):
    (tmp_path / "studies").mkdir()
    return Studies(tmp_path / "studies")


@pytest.fixture
def download(tmp_path):
    return tmp_path / "down load"


@pytest.fixture
def put(download):
    """A function that writes text, bytes, or voxels on a grid, into the download."""

    def put(name, content, grid=None):
        (path := download / name).parent.mkdir(parents=True, exist_ok=True)
        if grid:
            write_label_map(content, grid, path)
        else:
            path.unlink(missing_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return put


@pytest.fixture
def take(studies, download, capsys):
    """A function that runs the command, and gives all that it printed."""

    def take(collection, *options, source=download, status=0):
        got = main(["import", collection, str(source), "--studies", str(studies.folder), *options])
        said = "".join(capsys.readouterr())
        assert got == status, said
        return said

    return take
