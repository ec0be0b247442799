"""Figures that need no display. Matplotlib is slow to import, so only a plot pays for it."""

from pathlib import Path
from typing import TYPE_CHECKING

from octoctl.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def new_figure(width_inches: float, height_inches: float) -> "Figure":
    from matplotlib.figure import Figure

    return Figure((width_inches, height_inches), layout="constrained")


def save_figure(figure: "Figure", path: Path) -> None:
    from matplotlib.text import Text

    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"cannot plot to {path}: the name must end in .png, .svg or .pdf")
    # A user's label may hold dollar signs, which are not mathematics.
    for text in figure.findobj(Text):
        text.set_parse_math(False)
    try:
        figure.savefig(path, dpi=130)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
