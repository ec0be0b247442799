"""Runs a command with its output in the file `output`, and prints its seconds and peak MiB.

Linux starts a child's peak memory at its parent's, so the parent has to be as small as this.
"""

import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    started_s = time.perf_counter()
    with open("output", "w") as output:
        subprocess.run(sys.argv[1:], stdout=output, check=True)
    peak_kib = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(time.perf_counter() - started_s, peak_kib / 1024)
