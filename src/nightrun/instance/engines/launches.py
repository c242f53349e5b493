"""A step as the command that an engine starts, and that command's end as a report."""

from nightrun.engines import End, Launch
from nightrun.instance.engines import programs
from nightrun.model.messages import Assignment, Done, Report
from nightrun.model.run import Reason
from nightrun.model.step import Secret
from nightrun.rules import result_text
from nightrun.worker.engine.files import Api
from nightrun.worker.environment import run_variables
from nightrun.worker.parallel import keys
from nightrun.worker.reports import command_ended, with_result
from nightrun.worker.step import PreparedStep


def launch_of(
    step: PreparedStep,
    assignment: Assignment,
    name: str,
    folder: str,
    timeout: float | None,
    result_bytes: int,
    api: Api | None,
) -> Launch:
    job = step.definition.job
    secrets = {key: step.env[key] for key, value in step.values.env.items() if isinstance(value, Secret)}
    env = {key: value for key, value in step.env.items() if key not in secrets}
    files: dict[str, bytes] = {}

    def as_file(file: str, text: str) -> str:
        files[file] = text.encode()
        return f"{folder}/files/{file}"

    if step.program:
        files["step"] = programs.step_file(step, assignment, result_bytes, api)
        argv, needed = programs.command(step, f"{folder}/files/step", f"{folder}/result")
        env |= needed
    else:
        argv = [*step.argv, as_file("script", step.script)] if step.script else step.argv
        env |= run_variables(step, assignment) | {result_text.VARIABLE: f"{folder}/result"}
        if step.definition.sub_job_of:
            env[keys.VARIABLE] = as_file("keys", keys.keys_text(step))
    return Launch(
        name=name,
        job=step.definition.name,
        run=assignment.run,
        argv=argv,
        env=env,
        secrets=secrets,
        files=files,
        stdin=None if step.values.stdin is None else as_file("stdin", step.values.stdin),
        cwd=None if step.program else step.cwd,  # a program's modules lie in the folder where it starts
        image=step.written.image or job.image,
        cpus=step.written.cpus or job.cpus,
        memory=step.memory or None,
        timeout=timeout,
        needs_spool=bool(step.written.shell or step.program or job.recipients),
    )


def done_of(step: PreparedStep, run: int, end: End, result_bytes: int) -> Done:
    if end.reason or end.return_code is None:
        message = end.message or "The engine did not say how the step ended."
        return Done(Report(run, Reason(end.reason or "lost"), message, end.return_code), notes=[message])
    if step.program:
        return programs.program_ended(run, step, end.return_code, end.result)
    return with_result(command_ended(run, step, end.return_code), step, lambda: end.result, result_bytes)
