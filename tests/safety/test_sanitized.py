import os
import subprocess
import sys
from pathlib import Path

import pytest

ASAN = subprocess.getoutput("gcc -print-file-name=libasan.so")


@pytest.mark.skipif(not Path(ASAN).is_file(), reason="gcc's AddressSanitizer is not installed")
def test_no_frame_makes_the_c_touch_memory_that_is_not_its_own():
    environment = {
        **os.environ,
        "CC": "gcc -g -fsanitize=address,undefined -fno-sanitize-recover=all",
        "LD_PRELOAD": ASAN,
        "ASAN_OPTIONS": "detect_leaks=0",  # Python's own are not ours to find.
    }
    done = subprocess.run(
        [sys.executable, "-m", "tests.safety.fuzz"],
        cwd=Path(__file__).parents[2],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    assert int(done.stdout) > 1000
