"""`report.html` in a browser, and the summary in a terminal."""

import pytest
from rich.console import Console

from octoplane.records.result import Result
from octoplane.views.report.page import render_report
from octoplane.views.report.summary import print_summary
from tests.support import events_of, run, write
from tests.views.web.browser import link, load, needs_chromium, opened

CUT = ("p0-t0-0", "p0-t1-1")
SPARE = ("p0-t0-0", "p0-t1-0")


@pytest.fixture(scope="module")
def failover(tmp_path_factory):
    directory = tmp_path_factory.mktemp("failover")
    fault = {"kind": "link_down", "link": list(CUT), "at": "30us", "for": "50us"}
    fabric = {"planes": 2}
    return run(
        fabric=fabric, workload=[write("4MiB")], faults=[fault], directory=directory
    ), directory


def seek(page, t_us):
    page.locator("#slider").fill(str(t_us // 5))
    assert page.inner_text("#clock") == f"{t_us}.0 µs"


@needs_chromium
def test_the_slider_steps_through_a_failover(failover):
    result, directory = failover
    with opened((directory / "report.html").as_uri()) as page:
        seek(page, 25)
        assert 0.4 < load(page, *CUT) < 0.6
        assert page.locator(".link.cut, #evs .A").count() == 0

        page.click("#later")
        assert page.inner_text("#clock") == "30.0 µs"
        assert "cut" in link(page, *CUT).get_attribute("class")
        for _ in range(8):
            page.keyboard.press("ArrowRight")
        assert page.inner_text("#clock") == "70.0 µs"
        assert load(page, *CUT) < 0.02
        assert load(page, *SPARE) > 0.9
        assert page.locator("#evs .A").count() == 1
        assert f"{result['faults'][0]['lost_packets']} packets lost" in page.inner_text("#story")

        link(page, *SPARE).focus()
        counted = events_of(result, "sample", t_us=70)[0]["switches"]["p0-t0-0"]["tx"][2]
        assert f" {counted} packets" in page.inner_text("#inspector span:first-child")

        seek(page, 150)
        assert 0.4 < load(page, *CUT) < 0.6
        assert page.locator(".link.cut, #evs .A").count() == 0
        page.click("#play")
        page.wait_for_selector("#play:text('Play')")
        assert page.inner_text("#clock") == f"{result['finish_us']:.1f} µs"


@needs_chromium
def test_names_stay_text(failover, tmp_path):
    result, directory = failover
    name = "</script><img src=x>"
    log = (directory / "events.jsonl").read_text().replace("p0-t1-1", name)
    (tmp_path / "events.jsonl").write_text(log)
    report = tmp_path / "report.html"
    renamed = Result.from_json({**result, "scenario": name})
    report.write_text(render_report(renamed, tmp_path), encoding="utf-8")
    with opened(report.as_uri()) as page:
        assert name in page.inner_text("h1")
        assert name in page.inner_text("#story")
        assert page.locator("img").count() == 0


def test_the_summary_shows_collectives_and_findings():
    result = run(fabric={"planes": 1}, workload=[{"kind": "all_reduce", "size": "64KiB"}]) | {
        "diagnosis": [{"switch": "[b]s", "loss": 0.25, "at_us": 12, "cleared_us": None}]
    }
    console = Console(record=True, width=120)
    print_summary(console, Result.from_json(result))
    lines = [line.split() for line in console.export_text().splitlines()]
    collective = next(line for line in lines if line[:1] == ["all_reduce"])
    assert collective[-3:] == [f"{result['collectives'][0]['busbw_gbps']:.1f}", "Gb/s", "verified"]
    assert ["[b]s", "25.0%", "12.0", "µs", "-"] in lines
