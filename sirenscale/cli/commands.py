"""The commands. Data goes to stdout, and progress to stderr."""

import json
import logging
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import Annotated, Literal

import typer
from typer import Argument, Option, echo

from sirenscale.errors import InputError, RunError, suggest

log = logging.getLogger(__name__)
app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

StudyName = Annotated[
    str, Argument(metavar="STUDY", help="A study file, or a bundled study's name.")
]
StoreName = Annotated[str, Argument(metavar="STORE", help="The folder that `run` wrote.")]
TableFormat = Annotated[
    Literal["text", "csv", "markdown", "latex"], Option(help="How to print the table.")
]
Parameter = Annotated[
    str, Option(metavar="KEY", help="A fitted parameter to take in place of H0, such as Om0.")
]
PooledAxes = Annotated[
    list[str] | None, Option(metavar="AXIS", help="Pool over `group`, `los` or another axis.")
]
ClusterFile = Annotated[
    str | None,
    Option(
        metavar="FILE",
        help="Workers in batch jobs: a dask-jobqueue YAML file, or slurm, htcondor or pbs for "
        "your Dask configuration.",
    ),
]


def _default_store(study: str) -> str:
    return f"{Path(study).name.removesuffix('.toml')}.zarr"


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        echo(f"sirenscale {version('sirenscale')}")
        raise typer.Exit


@app.callback()
def _sirenscale(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find out which assumptions bias a dark-siren measurement of the Hubble constant."""


@app.command()
def init(
    name: Annotated[
        str | None, Argument(help="A bundled study. Leave it out to list them.")
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="[default: NAME.toml]")] = None,
) -> None:
    """Write a commented study file from a bundled one."""
    from sirenscale.study.load import bundled_studies

    studies = bundled_studies()
    if name is None:
        for own, path in studies.items():
            echo(f"{own:28}{path.read_text('utf-8').partition(chr(10))[0].lstrip('# ')}")
        log.info("\n`sirenscale init NAME` writes NAME.toml for you to edit.")
        return
    if name not in studies:
        raise InputError(f"There is no bundled study {name!r}. {suggest(name, studies)}")
    output = output or Path(f"{name}.toml")
    try:
        with output.open("xb") as file:
            file.write(studies[name].read_bytes())
    except (FileExistsError, FileNotFoundError, PermissionError) as error:
        raise InputError(f"{output}: {error.strerror}. Choose another name with -o.") from None
    log.info("Wrote %s. Next: sirenscale run %s", output, output)


@app.command()
def plan(
    study: StudyName,
    store: Annotated[
        str | None, Option("--output", "-o", metavar="STORE", help="Say what this store lacks.")
    ] = None,
    cluster: ClusterFile = None,
) -> None:
    """Check a study, and print its size and cost, and with --cluster its job script."""
    from sirenscale.study.load import load_study

    loaded = load_study(study)
    from sirenscale.cli.display import plan_text
    from sirenscale.execution.plan import make_plan

    text = plan_text(make_plan(loaded, store))
    if cluster:
        from contextlib import closing

        from sirenscale.execution.batch.batch_jobs import BatchJobs
        from sirenscale.store.files import local_path

        with closing(BatchJobs(cluster, local_path(store or _default_store(study)))) as jobs:
            text += "\n\n" + jobs.script
    echo(text)


@app.command()
def run(
    study: StudyName,
    store: Annotated[
        str | None,
        Option("--output", "-o", metavar="STORE", help="[default: the study's name, with .zarr]"),
    ] = None,
    workers: Annotated[
        int | None,
        Option(
            "--workers",
            "-j",
            min=1,
            help="Worker processes. [default: one for each core, or one job]",
        ),
    ] = None,
    cluster: ClusterFile = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Use a Dask cluster that is already running.")
    ] = None,
    dashboard: Annotated[
        bool, Option("--dashboard", help="Serve Dask's dashboard on loopback.")
    ] = False,
) -> None:
    """Run, resume or extend a study, and print a short summary."""
    from sirenscale.study.load import load_study

    loaded, store = load_study(study), store or _default_store(study)
    from sirenscale.execution.placement import Placement

    preload = Thread(target=_import_table)
    try:
        with Placement(
            store, workers, cluster=cluster, scheduler=scheduler, dashboard=dashboard
        ) as placement:
            from sirenscale.execution.runner import execute, require_success

            finished = execute(loaded, placement, meanwhile=preload.start)
    except KeyboardInterrupt:
        log.info("Interrupted. The same command goes on from here.")
        raise typer.Exit(130) from None
    if preload.is_alive():
        preload.join()
    if finished.ledger and finished.ledger.done[finished.wanted].any():
        from sirenscale.diagnostics.cube import TABLE_INPUTS
        from sirenscale.diagnostics.overview import overview
        from sirenscale.store.results import load_variables

        echo(overview(finished.selection.take(load_variables(store, TABLE_INPUTS))))
    require_success(finished, store)


def _import_table() -> None:
    """Imports what the closing table needs, while this process only waits for its workers."""
    import_module("sirenscale.diagnostics.overview")
    import_module("dask.array")  # xarray loads it at its first computation


@app.command()
def measure(
    study: Annotated[str, Argument(metavar="STUDY", help="A study file that names sky maps.")],
    store: Annotated[
        str | None,
        Option("--output", "-o", metavar="STORE", help="[default: the study's name, with .zarr]"),
    ] = None,
    format: TableFormat = "text",
) -> None:
    """Measure H0 from the sky maps of real events, under each analysis of a study."""
    from sirenscale.cli.tables import print_measurement
    from sirenscale.measurement import measure

    store = store or _default_store(study)
    print_measurement(measure.measure(study, store), format)
    log.info("Wrote %s.", store)


@app.command()
def status(
    store: StoreName, as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False
) -> None:
    """Show progress and failures, counted in posteriors."""
    from sirenscale.cli.display import status_text
    from sirenscale.store import ledger

    found = ledger.status(store)
    echo(json.dumps(found) if as_json else status_text(found))


@app.command()
def verify(
    store: StoreName,
    repair: Annotated[
        bool, Option("--repair", help="Mark damaged chunks unfinished, and restore metadata.")
    ] = False,
) -> None:
    """Check every file of a store, and list those that are damaged or lost."""
    from sirenscale.store import verify

    found = verify.verify(store, repair)
    for key, what in found.items():
        echo(f"{key} {what}")
    files = f"{len(found):,} file{'s' * (len(found) != 1)}"
    if not found:
        log.info("No damage.")
    elif repair:
        log.info("Repaired or removed %s. Run the study again to fill in what is missing.", files)
    else:
        raise RunError(f"{store} has damage in {files}. Add --repair, then run the study again.")


@app.command()
def summary(
    store: StoreName,
    format: TableFormat = "text",
    csv: Annotated[bool, Option("--csv", help="The same as --format csv.")] = False,
    pool: PooledAxes = None,
    parameter: Parameter = "H0",
) -> None:
    """Print the bias, width, coverage and verdict of each configuration."""
    if csv and format not in ("text", "csv"):
        raise InputError(f"--csv and --format {format} ask for different formats. Give one.")
    from sirenscale.cli.tables import print_summary

    print_summary(store, pool or [], "csv" if csv else format, parameter)


@app.command()
def budget(
    store: StoreName,
    format: TableFormat = "text",
    pool: PooledAxes = None,
    reference: Annotated[
        list[str] | None,
        Option(
            metavar="AXIS=LABEL",
            help="The analysis to compare with. [default: the variant baseline, or the truth]",
        ),
    ] = None,
    near: Annotated[
        float | None, Option(metavar="H0", help="Use only realizations near this true H0.")
    ] = None,
    parameter: Parameter = "H0",
) -> None:
    """Rank the analyses by how far they shift H0, and say from how many events that matters."""
    from sirenscale.cli.tables import print_budget

    print_budget(store, pool or [], format, reference or [], near, parameter)


@app.command()
def report(
    store: StoreName,
    output: Annotated[
        Path | None, Option("--output", "-o", help="[default: the store's name, with .html]")
    ] = None,
    parameter: Parameter = "H0",
) -> None:
    """Write the findings, plots and table as one HTML page."""
    from sirenscale.report.page import write_report
    from sirenscale.store.results import open_results

    name = Path(store).resolve().name.removesuffix(".zarr") + f"-{parameter}" * (parameter != "H0")
    output = output or Path(f"{name}.html")
    write_report(open_results(store), output, parameter)
    echo(output)


@app.command()
def export(
    store: Annotated[str, Argument(metavar="STORE", help="A store, or a study file.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="A new folder.")],
    select: Annotated[
        list[str] | None,
        Option(metavar="KEY=LABEL", help="Which mock, such as realization=3 or threshold=12."),
    ] = None,
    layout: Annotated[
        Literal["sirenscale", "chimera", "icarogw", "gwcosmo"],
        Option(help="Whose names and units the files have."),
    ] = "sirenscale",
    samples: Annotated[int, Option(help="Posterior samples of each event.")] = 5000,
    injections: Annotated[int, Option(help="Found injections.")] = 200_000,
) -> None:
    """Write one mock's events, samples, injections and catalogue as files, with the truth apart."""
    from sirenscale.api import export
    from sirenscale.cli.tables import read_labels

    labels: dict[str, str | int] = {**read_labels(select or [], "--select")}
    if (number := str(labels.get("realization"))).isdecimal():
        labels["realization"] = int(number)
    export.export(store, output, labels, layout, samples, injections)
    log.info("Wrote %s. For a blind test, hand out only its folder mock.", output)


@app.command()
def schema() -> None:
    """Print the JSON Schema of study files, for editors."""
    from sirenscale.study.schema import Study

    echo(json.dumps(Study.model_json_schema(), indent=2))
