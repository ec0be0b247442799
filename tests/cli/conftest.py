import pytest
from click.testing import CliRunner

from octoplane.cli.main import octoplane

SMALL = "workload: [{kind: write, src: nic0, dst: nic2, size: 8KiB, save: data/got.bin}]\n"


@pytest.fixture
def typed(tmp_path, monkeypatch):
    """Runs a command in this process, in a folder that holds `small.yaml`. Returns its output."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "small.yaml").write_text(SMALL)

    def typed(line, *more, status=0):
        words = [*line.split(), *map(str, more)]
        words += {"run": ["--backend=virtual"], "sweep": ["--seeds=1"]}.get(words[0], [])
        ran = CliRunner().invoke(octoplane, words, standalone_mode=False, catch_exceptions=False)
        assert (ran.return_value or 0) == status
        return ran.stdout

    return typed
