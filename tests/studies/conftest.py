import pytest
import yaml
from click.testing import CliRunner

from octoplane.cli.main import octoplane
from tests.support import write


@pytest.fixture
def command():
    """Runs a command in this process, and returns its exit status and standard output."""

    def command(*args):
        words = [str(arg) for arg in args]
        ran = CliRunner().invoke(octoplane, words, standalone_mode=False, catch_exceptions=False)
        return ran.return_value, ran.stdout

    return command


@pytest.fixture
def scenario(tmp_path):
    def scenario(name="small", **keys):
        path = tmp_path / f"{name}.yaml"
        path.write_text(yaml.safe_dump({"workload": [write("256KiB")], **keys}))
        return path

    return scenario
