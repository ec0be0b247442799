"""Implements Wireshark's extcap protocol. Each link of each running lab is an interface."""

import argparse
import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import quote, unquote

from octoctl.model.errors import InputError, OctoplaneError
from octoplane.folders.single_file import replace_file, starts_like
from octoplane.lab.live import capture, wireshark
from octoplane.lab.live.address import running_labs
from octoplane.lab.live.client import ask
from octoplane.records.writing import writing_to

_DEFAULT_LIMIT = "256MiB"
# Wireshark runs this program once for each interface as it starts.
_MAX_LINKS = 256
_LINK_TYPE = "dlt {number=1}{name=EN10MB}{display=Ethernet}"
_CONFIG = (
    "arg {number=0}{call=--limit}{display=Size limit}{type=string}"
    f"{{default={_DEFAULT_LIMIT}}}{{tooltip=The capture stops at this size}}"
)
# The script that `install` writes, whichever Python it names.
_SCRIPT = (
    rb'#!/bin/sh\ncase " \$\* " in\n(\*\' --extcap-.*\n)+'
    rb'\*\) exec .* -m octoplane extcap "\$@" ;;\nesac\n\Z'
)


def install() -> list[Path]:
    """Installs the extcap script in two folders, since Wireshark 4.2 changed where it looks."""
    folders = (wireshark.configuration_folder(), wireshark.library_folder())
    # The fixed answers come from the shell, which starts a hundred times faster than Python.
    script = (
        '#!/bin/sh\ncase " $* " in\n'
        f"*' --extcap-dlts '*) echo '{_LINK_TYPE}' ;;\n"
        f"*' --extcap-config '*) echo '{_CONFIG}' ;;\n"
        f'*) exec {shlex.quote(sys.executable)} -m octoplane extcap "$@" ;;\nesac\n'
    )
    paths = [folder / "extcap/octoplane" for folder in folders]
    for path in paths:
        replace_file(path, os.fsencode(script), is_ours=partial(starts_like, pattern=_SCRIPT))
        with writing_to(path):
            path.chmod(0o755)
    return paths


def answer(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="octoplane extcap", allow_abbrev=False)
    for switch in ("--extcap-interfaces", "--extcap-dlts", "--extcap-config", "--capture"):
        parser.add_argument(switch, action="store_true")
    for option in ("--extcap-interface", "--extcap-capture-filter", "--fifo", "--limit"):
        parser.add_argument(option, default="")
    # Newer releases pass options that this program has no use for.
    asked, _ = parser.parse_known_args(arguments)
    if asked.extcap_interfaces:
        print("extcap {version=1}{display=Octoplane}", *_interfaces(), sep="\n")
    elif asked.extcap_dlts:
        print(_LINK_TYPE)
    elif asked.extcap_config:
        print(_CONFIG)
    elif asked.capture and asked.fifo:
        # Opened first, or Wireshark would wait for ever on a capture that is refused.
        with capture.file(Path(asked.fifo), force=False) as fifo:
            parts = [unquote(part) for part in asked.extcap_interface.split("+")]
            if len(parts) != 4:
                raise InputError(f"{asked.extcap_interface} is not a link of a lab")
            if asked.extcap_capture_filter:
                raise InputError("a lab's links take display filters, not capture filters")
            link, limit = (parts[2], parts[3]), asked.limit or _DEFAULT_LIMIT
            capture.copy_link(parts[1], link, fifo, limit)
    elif not asked.extcap_capture_filter:
        raise InputError("run `octoplane extcap` alone to install it; the options are Wireshark's")


def _interfaces() -> Iterator[str]:
    for name in running_labs():
        with suppress(OctoplaneError):
            for a, b in ask(name, "names")["links"][:_MAX_LINKS]:
                value = "+".join(quote(part, safe="") for part in ("octoplane", name, a, b))
                label = re.sub(r"[{}\s]", " ", f"Octoplane {name}: {a} - {b}")
                yield f"interface {{value={value}}}{{display={label}}}"
