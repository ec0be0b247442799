import pytest

from octoctl.model.errors import InputError
from octoplane.backends.choice import choose_backend
from octoplane.scenario.plan import make_plan, open_scenario


def test_a_fabric_too_large_for_mininet_goes_to_virtual():
    fabric = {"planes": 1, "t0": 10, "t1": 1, "nics_per_t0": 30}
    workload = [{"kind": "write", "src": "nic0", "dst": "nic1", "size": "1KiB"}]
    lab_config = make_plan(open_scenario({"fabric": fabric, "workload": workload})).lab_config
    assert choose_backend("auto", lab_config).name == "virtual"
    with pytest.raises(InputError, match=r"up to 256 NICs.*has 300 and 11"):
        choose_backend("native", lab_config)
