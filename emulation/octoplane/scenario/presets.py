"""How long a circuit switch stays dark: a time, or the name of a technology."""

from typing import Annotated

from pydantic import BeforeValidator, WithJsonSchema

from octoctl.model.units import MS, SECOND, US
from octoplane.scenario.quantities import parse_time_ps

# The fast end of the 2 to 5 ms reported for mirrors, and the slow end for wavelengths.
RECONFIG_PRESETS_PS = {"mems": 2 * MS, "wavelength": 10 * US}


def parse_reconfig_ps(value: object) -> int:
    name = str(value).strip().lower()
    if name[:1].isalpha():
        if name not in RECONFIG_PRESETS_PS:
            raise ValueError(f"expected a time such as 10us, mems or wavelength, not {name[:40]}")
        return RECONFIG_PRESETS_PS[name]
    if (time_ps := parse_time_ps(value)) > 60 * SECOND:
        raise ValueError("must be at most 60s")
    return time_ps


Reconfig = Annotated[
    int,
    BeforeValidator(parse_reconfig_ps),
    WithJsonSchema({"type": ["string", "number"], "examples": ["10us", *RECONFIG_PRESETS_PS]}),
]
