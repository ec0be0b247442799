"""A real browser on a real `octoplane up`."""

import pytest

from tests.lab.live.labs import LINK, SPARE, as_json, lab_up
from tests.views.web.browser import click_link, needs_chromium, opened, until

SCENARIO = """
fabric: {planes: 2, t0: 2, t1: 2, nics_per_t0: 1}
workload: [{kind: write, src: nic0, dst: nic1, size: 16MiB}]
"""


@pytest.fixture(autouse=True)
def own_labs(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))


def until_loads(page, cut, spare):
    """Until both links are within these bounds in one and the same frame."""
    within = """links => links.every(([ends, [low, high]]) => {
        const load = document.querySelector(`[data-link="${ends}"]`)?.dataset.load;
        return low <= load && load <= high;
    })"""
    links = [[" ".join(LINK), cut], [" ".join(SPARE), spare]]
    while not page.evaluate(within, links):
        page.wait_for_timeout(50)


def links_down():
    return [link["ends"] for link in as_json("status")["links"] if not link["up"]]


@needs_chromium
def test_traffic_leaves_a_clicked_link_and_returns_after_its_repair(tmp_path):
    shared = (0.35, 0.65)
    with lab_up(tmp_path, scenario=SCENARIO), opened(as_json("status")["url"]) as page:
        until_loads(page, shared, shared)

        click_link(page, *LINK)
        until(page, ".link.cut")
        until(page, "#evs .A")
        until_loads(page, (0, 0.02), (0.85, 1.1))
        assert links_down() == [LINK]

        click_link(page, *LINK)
        until_loads(page, shared, shared)
        assert page.locator(".link.cut").count() == 0

        page.click('[data-node="p1-t1-0"]')
        until(page, '.cut[data-node="p1-t1-0"]')
        page.click("#repair-all")
        until(page, "#faults:text-is('0')")
        assert page.inner_text("#refusal") == ""
        status = as_json("status")
        assert status["ok"]
        assert all(link["up"] for link in status["links"])
