import pytest


@pytest.fixture(autouse=True)
def own_labs(tmp_path, monkeypatch):
    """A test sees only the labs that it starts."""
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
