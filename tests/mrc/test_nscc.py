import pytest

from octoctl.units import US
from octoplane.mrc.congestion import PathProfile
from octoplane.mrc.nscc import Nscc

PACKET = 4000
PATH = PathProfile(
    base_rtt_ps=12 * US,
    fabric_rtt_ps=12 * US,
    bdp_bytes=150_000,
    packet_bytes=PACKET,
    max_window_bytes=225_000,
    trimming=True,
)


def growth(delay_us, marked, sacks=400):
    """The change in a window of 100 kB over a microsecond for each SACK."""
    nscc = Nscc(PATH)
    nscc.cwnd = 100_000
    for turn in range(sacks):
        nscc.on_sack(turn * US, PACKET, (12 + delay_us) * US, marked, 0)
    return nscc.window_bytes - 100_000


def test_the_four_cases():
    eta_only = growth(4, marked=True, sacks=40)
    assert eta_only == pytest.approx(3 * 0.15 * PACKET, abs=0.15 * PACKET)
    assert growth(4, marked=False, sacks=40) > 5 * eta_only
    assert growth(12, marked=False, sacks=40) == pytest.approx(30_000, rel=0.15)
    assert growth(12, marked=True) < -50_000


def test_the_window_stays_between_one_packet_and_its_cap():
    assert growth(0, marked=False) == 125_000
    assert growth(30, marked=True, sacks=4000) == pytest.approx(PACKET - 100_000, abs=PACKET)


def test_quick_adapt_drops_to_what_a_trimmed_period_delivered():
    nscc = Nscc(PATH)
    nscc.on_sack(1 * US, PACKET, 12 * US, False, 200_000)
    nscc.on_loss(2 * US, PACKET, True, 200_000)
    assert nscc.window_bytes == 225_000 - PACKET
    nscc.on_sack(23 * US, 3 * PACKET, 20 * US, False, 200_000)
    assert nscc.window_bytes == 3 * PACKET
