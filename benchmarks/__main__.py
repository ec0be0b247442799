import click

import benchmarks
from octoplane.discovery import modules_of

SUITES = {
    module.__name__.rpartition(".")[2]: module.measure
    for module in modules_of(benchmarks)
    if hasattr(module, "measure")
}


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(list(SUITES)))
def main(suites: tuple[str, ...]) -> None:
    """Run SUITES, or all of them. Measure on a quiet machine."""
    for suite in suites or SUITES:
        click.secho(suite, bold=True)
        for name, value, target, met in SUITES[suite]():
            verdict = {True: "met", False: "MISSED", None: ""}[met]
            click.echo(f"  {name:66} {value:>14}  {target:20} {verdict}".rstrip())


main()
