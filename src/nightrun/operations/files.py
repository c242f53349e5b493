"""A run's attached files, and its spool as a PDF."""

from nightrun.model.errors import BadInput, NotFound, Refused, did_you_mean
from nightrun.model.run import OutputPart
from nightrun.model.views.deliveries import AttachedFile
from nightrun.operations import arguments, lookup
from nightrun.operations.call import Call
from nightrun.operations.lookup import RunName
from nightrun.operations.operation import Cli, Section, operation
from nightrun.store.results import attachments, output_notes


@operation("viewer", route="GET /runs/{run}/files", patterns="lookup", cli=Cli("files", Section.LOOK, 70))
def files(call: Call, run: RunName) -> list[AttachedFile]:
    """List the files that a run has attached to its spool.

    Parameters:
        run: A run's number, or a job's name for its latest run.

    Example:
        nightrun files billing
    """
    with call.read() as tx:
        found = attachments.of_run(tx, lookup.find(tx, run).id)
    return [AttachedFile(name=name, size=size) for name, size, _ in found]


@operation("viewer", route="GET /runs/{run}/file", patterns="lookup")
def read_file(call: Call, run: RunName, name: str, *, position: int = 0) -> OutputPart:
    """The next stretch of an attached file.

    Parameters:
        run: A run's number, or a job's name for its latest run.
        name: The file's name.
        position: 0, or where the last stretch said to go on.
    """
    if not 0 <= position < arguments.PAST_NUMBERS:
        raise BadInput("The position is 0, or one that a read gave.")
    with call.read() as tx:
        number = lookup.find(tx, run).id
        sizes = {name: size for name, size, _ in attachments.of_run(tx, number)}
        if deletion := output_notes.deletion(tx, number, "spool"):
            raise Refused(deletion)
        if name not in sizes:
            advice = did_you_mean(name[:200], sizes) or f" To list its files: nightrun files {number}"
            raise NotFound(f"Run {number} has no file {arguments.text(name)!r}.{advice}")
        data = b"".join(attachments.read(tx, number, name, position, 1))
    position += len(data)
    return OutputPart(data=data, position=position, complete=position >= sizes[name] or not data)


@operation("viewer", route="GET /runs/{run}/pdf", patterns="lookup")
def spool_pdf(call: Call, run: RunName) -> bytes:
    """A run's list output so far, as a PDF.

    Parameters:
        run: A run's number, or a job's name for its latest run.
    """
    from nightrun.delivery import lists

    with call.read() as tx:
        found = lookup.find(tx, run)
        data = lists.read(tx, found, "spool")
    return lists.as_pdf(found, data)
