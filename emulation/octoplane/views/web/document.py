"""Renders a page as one HTML document, with its style and its modules inside it."""

from base64 import b64encode
from importlib.resources import files

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined


def fill(template: str, package: str, **values: object) -> str:
    """Renders a template from the folder templates/ of `package`."""
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("octoplane.views.web")]),
        autoescape=True,
        undefined=StrictUndefined,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates.get_template(template).render(**values)


def render(template: str, package: str = "octoplane.views.web", **values: object) -> str:
    """Renders a template that extends views.html."""
    static = files("octoplane.views.web") / "static"
    # An import map lets modules import each other by name with no server to fetch them from.
    imports = {
        file.name: "data:text/javascript;base64," + b64encode(file.read_bytes()).decode()
        for file in sorted(static.iterdir(), key=lambda file: file.name)
        if file.name.endswith(".js")
    }
    style = (static / "views.css").read_text(encoding="utf-8")
    return fill(template, package, imports=imports, style=style, **values)
