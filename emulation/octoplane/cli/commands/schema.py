"""`octoplane schema`."""

import click


@click.command()
def schema() -> None:
    """Print the JSON Schema of scenario files, for an editor."""
    import json

    from octoplane.scenario.model import Scenario

    described = Scenario.model_json_schema()
    for part in ("fabric", "transport"):
        # These may leave `kind` out, and would then match more than one alternative.
        choices = described["properties"][part]
        if "oneOf" in choices:
            choices["anyOf"] = choices.pop("oneOf")
    click.echo(
        json.dumps(
            {"$schema": "https://json-schema.org/draft/2020-12/schema", **described}, indent=2
        )
    )


COMMANDS = (schema,)
