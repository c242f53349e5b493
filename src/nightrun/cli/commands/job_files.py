"""The commands for job files that need no home."""

import os

import click

from nightrun.cli import options, results, terminal
from nightrun.cli.command import Command, ask, named_home, named_url
from nightrun.cli.layouts import jobs as layout_jobs
from nightrun.home import Home, find_home, machine_zone, nearest_home
from nightrun.model.job import JobFile
from nightrun.model.text import counted
from nightrun.model.text_file import read_text
from nightrun.operations.operation import Cli, Section


@click.command(
    cls=Command,
    cli=Cli("check", Section.DEFINE, 10),
    params=[options.params_option("--var", "vars"), options.json_option()],
)
@click.option("--vars", "vars_files", metavar="FILE", multiple=True, type=click.Path(readable=False))
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(readable=False))
def check(
    paths: tuple[str, ...], vars: dict[str, str] | None, vars_files: tuple[str, ...], as_json: bool
) -> None:
    """List what is wrong with job files, and change nothing.

    In a home, the files may use what is applied there.

    Parameters:
        paths: Job files, or folders of *.yaml and *.yml files.
        vars: Values of vars, which replace those in the files.
        vars_files: YAML files of such values; a later one wins, and single values win over all.

    Example:
        nightrun check jobs.yaml
    """
    from nightrun.operations.definitions import apply

    if named_url() or _home():
        checked = ask(apply.check, paths, vars=vars, vars_files=vars_files)
    else:
        checked = apply.check_paths(paths, None, JobFile(), vars=vars, vars_files=vars_files)
    if as_json:
        results.print_json(checked)
    else:
        layout_jobs.warn(checked.warnings)
        jobs, files = counted(len(checked.jobs), "job", "jobs"), counted(len(checked.files), "file", "files")
        terminal.show([f"No errors: {jobs} in {files}."])


@click.command(
    "crontab", cls=Command, cli=Cli("import crontab", Section.DEFINE, 130), params=[options.json_option()]
)
@click.argument("file", type=click.Path(readable=False))
@click.option("--system", is_flag=True)
def import_crontab(file: str, system: bool, as_json: bool) -> None:
    """Print a job file that means what a crontab means.

    Parameters:
        file: The crontab, as `crontab -l` prints it.
        system: The lines name a user, as in /etc/crontab and /etc/cron.d.

    Example:
        nightrun import crontab my.crontab > jobs.yaml
    """
    from nightrun.formats.crontab import read_crontab
    from nightrun.formats.job_file import write_job_file

    home = _home()
    zone = home.settings.timezone if home else machine_zone()
    content, warnings = read_crontab(
        read_text(file), file, system=system, home_folder=os.path.expanduser("~"), zone=zone
    )
    layout_jobs.warn(warnings)
    if as_json:
        results.print_json(content)
    else:
        results.print_plain(write_job_file(content))


def _home() -> Home | None:
    """A home that was named must be there."""
    return find_home(named_home()) if named_home() or os.environ.get("NIGHTRUN_HOME") else nearest_home(".")


@click.command(cls=Command, cli=Cli("schema", Section.DEFINE, 20), local=True, params=[options.json_option()])
def schema(as_json: bool) -> None:
    """Print the JSON Schema of job files, with which an editor completes keys and marks typos.

    Example:
        nightrun schema > nightrun.schema.json
    """
    from nightrun.formats.job_schema import job_schema

    results.print_json(job_schema())
