"""The engine's shared library and the types of its functions."""

import ctypes
from ctypes import c_char_p, c_double, c_int, c_int64, c_uint64, c_void_p
from functools import cache

from octoplane.dataplane.engine.build import SOURCES, load_library

_TYPES = {"p": c_void_p, "i": c_int64, "u": c_uint64, "d": c_double, "s": c_char_p, "n": c_int}

# name: "arguments>result", in the letters above.
_SIGNATURES = {
    "engine_new": "u>p",
    "engine_free": "p>",
    "engine_add_device": "p>i",
    "engine_add_port": "piiii>i",
    "engine_set_pause": "piii>",
    "engine_set_header": "piiiiiis>",
    "engine_pause_frames": "p>i",
    "engine_add_wire": "piiiis>i",
    "engine_rewire": "piis>",
    "engine_watch": "pii>",
    "engine_take_watched": "ppp>i",
    "engine_inject": "psis>",
    "engine_collect": "pipp>i",
    "engine_run": "pi>i",
    "engine_impair": "ppid>",
    "engine_restore": "pi>",
    "engine_outage_totals": "pp>",
    "engine_encounters": "pipi>i",
    "engine_wire_totals": "pp>",
    "engine_take_losses": "ppi>i",
    "engine_capture": "pi>i",
    "engine_flush_capture": "p>i",
    "engine_start": "ppiii>i",
    "engine_mirror": "p>",
    "engine_pace": "pp>",
    "device_load": "pip>",
    "device_flush": "pi>",
    "device_set_entry": "piisiii>",
    "device_set_default": "piisii>",
    "device_read_counters": "piiip>",
    "device_set_counters": "piiiuu>",
    "tap_open": "i>p",
    "tap_fd": "p>n",
    "tap_set_clock": "pid>",
    "tap_receive": "ppp>i",
    "tap_send": "psis>",
}


@cache
def library() -> ctypes.CDLL:
    loaded = load_library(
        "engine", {path.name: path.read_text() for path in SOURCES.glob("*.[ch]")}
    )
    for name, signature in _SIGNATURES.items():
        arguments, result = signature.split(">")
        function = getattr(loaded, name)
        function.argtypes = [_TYPES[letter] for letter in arguments]
        function.restype = _TYPES.get(result)
    return loaded
