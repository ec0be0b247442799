"""`octoplane run` and `octoplane scenarios`."""

from pathlib import Path

import click

from octoplane.cli import options


@click.command()
@click.argument("scenario")
@options.backend
@options.slowdown
@options.seed
@click.option("--capture", is_flag=True, help="Write every frame on every link to capture.pcapng.")
@options.out
@options.force
@options.p4
def run(
    scenario: str,
    backend: str,
    slowdown: float | None,
    seed: int | None,
    capture: bool,
    out: Path | None,
    force: bool,
    p4: Path | None,
) -> int:
    """Run SCENARIO: a YAML file, the name of a bundled one, or an earlier run's folder.

    The exit status is 0 if every transfer was verified, 1 if one failed, and 2 for bad input.
    """
    from octoplane.backends.choice import choose_backend
    from octoplane.cli.progress import showing_progress
    from octoplane.folders.run_folder import capture_files, prepare_run_folder
    from octoplane.lab.run import RunOptions, run_plan
    from octoplane.records.files import REPORT, SCENARIO
    from octoplane.scenario.catalogue import scenario_in
    from octoplane.scenario.plan import make_plan, open_scenario
    from octoplane.scenario.transports.roce import RoceSpec
    from octoplane.views.report.summary import print_summary

    plan = make_plan(open_scenario(scenario), seed=seed, p4=p4)
    choice = choose_backend(backend, plan.lab_config)
    directory = prepare_run_folder(plan, out, force=force, more=capture_files(capture))
    console, fabric = options.console(), plan.lab_config.fabric
    console.print(f"Back end: {choice.name} ({choice.reason})")
    console.print(
        f"Fabric: {fabric.kind}, {fabric.planes} planes, "
        f"{len(fabric.switches)} switches, {len(fabric.nics)} NICs"
    )
    transport = plan.scenario.transport
    if (
        isinstance(transport, RoceSpec)
        and not transport.timeout
        and plan.outages
        and choice.name != "virtual"
    ):
        console.print(
            "A RoCE timeout is 67 ms or more, which in slow motion is many minutes. To avoid "
            "the wait, use --backend virtual or set the transport's `timeout`.",
            style="yellow",
        )
    total_bytes = sum(flow.bytes for workload in plan.workloads for flow in workload.flows)
    with showing_progress(console, total_bytes) as listener:
        result = run_plan(plan, RunOptions(choice.name, slowdown, capture, directory, [listener]))
    console.print()
    print_summary(console, result)
    if (repeat := scenario_in(directory)).name != SCENARIO:
        command = f"octoplane run {options.shell_word(repeat)}"
        console.print(f"{SCENARIO} is kept as it was. Repeat this run: {command}", soft_wrap=True)
    console.print(f"Report: {directory / REPORT}", soft_wrap=True)
    return 0 if result.ok else 1


@click.command()
def scenarios() -> None:
    """List the bundled scenarios."""
    from octoplane.scenario.catalogue import bundled_scenarios, summary

    bundled = bundled_scenarios()
    width = max(map(len, bundled))
    for name, path in bundled.items():
        click.echo(f"{name:{width}}  {summary(path)}")


COMMANDS = (run, scenarios)
