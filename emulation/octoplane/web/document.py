"""A page as one HTML document, with its style and its modules inside it."""

from base64 import b64encode
from importlib.resources import files
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined


def render(template: str, package: str = "octoplane.web", **values: Any) -> str:
    """The template is in `package`, and extends views.html."""
    static = files("octoplane.web") / "static"
    # An import map lets modules import each other by name with no server to fetch them from.
    imports = {
        file.name: "data:text/javascript;base64," + b64encode(file.read_bytes()).decode()
        for file in sorted(static.iterdir(), key=lambda file: file.name)
        if file.name.endswith(".js")
    }
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("octoplane.web")]),
        autoescape=True,
        undefined=StrictUndefined,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    style = (static / "views.css").read_text(encoding="utf-8")
    return templates.get_template(template).render(imports=imports, style=style, **values)
