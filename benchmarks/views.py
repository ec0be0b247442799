"""Whether a lab keeps its fidelity while a browser watches it, and breaks it."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from benchmarks.measurement import Measurement
from octoplane.backends.choice import obstacle

_CLICKS = 4
_PAUSE_MS = 5000


def measure() -> Iterator[Measurement]:
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    for backend in ("native", "bmv2"):
        name = f"{backend}: the demo with a page open"
        if not chromium or not find_spec("playwright"):
            yield Measurement(name, "not run: it needs Chromium and playwright")
        elif why := obstacle(backend):
            yield Measurement(name, f"not run: {why}")
        else:
            with tempfile.TemporaryDirectory() as folder:
                _watch(backend, chromium, Path(folder))
                result = json.loads(Path(folder, "result.json").read_text())
            fidelity = result["fidelity"]
            late = f"{fidelity['worst_late_us']} µs late"
            name += f" (slowdown {result['slowdown']})"
            yield Measurement(name, late, "fidelity.ok", fidelity["ok"])


def _watch(backend: str, chromium: str, folder: Path) -> None:
    from playwright.sync_api import sync_playwright

    def octoplane(*args: str) -> bytes:
        command = [sys.executable, "-m", "octoplane", *args, "--name", folder.name]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout

    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": 1920, "height": 1080}
        )
        octoplane(
            "up", "demo", "--detach", "--backend", backend, "--port", "0", "--out", str(folder)
        )
        try:
            page.goto(json.loads(octoplane("status", "--json"))["url"])
            for _ in range(_CLICKS):
                page.locator('[data-link="p1-t0-0 p1-t1-1"]').dispatch_event("click")
                page.wait_for_timeout(_PAUSE_MS)
        finally:
            octoplane("down")
