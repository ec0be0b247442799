import shutil

import pytest

from octoctl.errors import InputError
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
