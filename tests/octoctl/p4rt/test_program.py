import os
import shutil

import pytest

from octoctl.model.errors import InputError
from octoctl.p4rt.program import compile_program, find_compiler, load_compiled, source_directory

needs_p4c = pytest.mark.skipif(find_compiler() is None, reason="p4c is not installed")


def test_compiled_output_matches_its_source_and_holds_no_paths():
    program = load_compiled()
    assert '"next_hop"' in program.bmv2_json
    assert "filename" not in program.bmv2_json


def test_stale_output_is_refused(tmp_path):
    sources = shutil.copytree(source_directory(), tmp_path / "p4src")
    with (sources / "usid.p4").open("a") as file:
        file.write("// changed\n")
    with pytest.raises(InputError, match=r"stale.*make p4"):
        load_compiled(sources)


@needs_p4c
def test_p4c_errors_reach_the_user(tmp_path):
    (tmp_path / "broken.p4").write_text("control {")
    with pytest.raises(InputError, match="syntax error"):
        compile_program(tmp_path / "broken.p4")


def install_p4c(folder, monkeypatch, script):
    """The script sees the JSON's path as $6 and the P4Info's as $8."""
    compiler = folder / "p4c-bm2-ss"
    compiler.write_text(f"#!/bin/sh\n{script}\n")
    compiler.chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    (folder / "mine.p4").touch()


def test_a_p4c_that_knows_no_txtpb_can_be_used(tmp_path, monkeypatch):
    script = 'case "$8" in *.txt) echo {} > "$6"; echo "pkg_info {}" > "$8";; *) exit 1;; esac'
    install_p4c(tmp_path, monkeypatch, script)
    assert compile_program(tmp_path / "mine.p4").p4info_text == "pkg_info {}\n"


def test_p4cs_warning_about_our_suffix_is_kept_from_the_user(tmp_path, monkeypatch):
    warning = "[--Wwarn=deprecated] warning: .txt format is being deprecated; use .txtpb instead"
    install_p4c(tmp_path, monkeypatch, f"echo '{warning}' >&2; echo 'error: bad' >&2; exit 1")
    with pytest.raises(InputError, match=r"mine.p4:\nerror: bad$"):
        compile_program(tmp_path / "mine.p4")
