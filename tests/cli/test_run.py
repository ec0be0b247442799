import os

from tests.support import octoplane, result_in

SMALL = "workload: [{kind: write, src: nic0, dst: nic2, size: 64KiB}]"


def test_a_run_writes_its_folder_and_will_not_overwrite_it_unasked(tmp_path):
    (tmp_path / "small.yaml").write_text(SMALL)
    done = octoplane("run", "small.yaml", "--backend", "virtual", "--capture", cwd=tmp_path)
    (folder,) = (tmp_path / "runs").iterdir()
    assert (done.returncode, done.stderr) == (0, "")
    assert "Every byte verified" in done.stdout
    assert {"result.json", "events.jsonl", "report.html", "capture.pcapng"} <= set(
        os.listdir(folder)
    )
    result = result_in(folder)
    assert (result["version"], result["slowdown"], result["fidelity"]["ok"]) == (1, None, True)

    (folder / "notes.txt").write_text("mine")
    again = ["run", "small.yaml", "--backend", "virtual", "--out", folder]
    refused = octoplane(*again, cwd=tmp_path)
    assert refused.returncode == 2
    assert "--force" in refused.stderr
    assert octoplane(*again, "--force", cwd=tmp_path).returncode == 0
    assert (folder / "notes.txt").read_text() == "mine"
    assert not (folder / "capture.pcapng").exists()


def test_bad_input_is_one_line_and_leaves_no_folder(tmp_path):
    done = octoplane("run", "dmeo", cwd=tmp_path)
    assert done.returncode == 2
    assert done.stderr == (
        "octoplane: no scenario file or bundled scenario named dmeo; did you mean demo?\n"
    )
    assert list(tmp_path.iterdir()) == []


def test_a_missing_prerequisite_is_named(tmp_path):
    environment = {**os.environ, "CC": "no-such-compiler"}
    done = octoplane("run", "write", "--backend", "native", cwd=tmp_path, env=environment)
    assert done.returncode == 2
    assert "needs a C compiler" in done.stderr


def test_doctor_names_the_default_back_end():
    done = octoplane("doctor")
    assert done.returncode == 0
    assert done.stdout.count("works, and is the default") == 1
