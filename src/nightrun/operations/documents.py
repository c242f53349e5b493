"""What a program hands over while it runs: files for its spool, and documents for single addressees."""

import os
from collections.abc import Sequence
from hashlib import sha256

from msgspec import json

from nightrun.lifecycle.outbox import rehearse
from nightrun.model import limits
from nightrun.model.delivery_settings import is_address, not_an_address, unmailable
from nightrun.model.errors import BadInput, Refused
from nightrun.model.outbox import Envelope, OutboxRow, Stage
from nightrun.model.sizes import spell_size
from nightrun.model.state import RunState
from nightrun.model.values import clean_text
from nightrun.operations.call import Call
from nightrun.operations.operation import checked
from nightrun.operations.secret_arguments import refuse_in_attachment
from nightrun.store.applied.renaming import identity
from nightrun.store.results import attachments, disk_room, outbox, output
from nightrun.store.transaction import Transaction
from nightrun.store.work import definitions, runs

Content = str | os.PathLike[str] | bytes  # a path, or the bytes themselves

_NAME_LENGTH = 200


@checked
def attach(call: Call, number: int, file: Content, name: str | None) -> None:
    name, data = read(file, name, limits.ATTACHED_BYTES)
    refuse_in_attachment(call, name, data)
    with call.write() as tx:
        others = [size for other, size, _ in attachments.of_run(tx, number) if other != name]
        if len(others) >= limits.ATTACHED_FILES or sum(others) + len(data) > limits.ATTACHED_BYTES:
            raise BadInput(
                f"A run attaches at most {limits.ATTACHED_FILES} files with "
                f"{spell_size(limits.ATTACHED_BYTES)} in all, and {name!r} is past that."
            )
        _require_room(call, tx, number, name, data)
        attachments.put(tx, number, _sender(tx, number).step, name, data)


@checked
def send(
    call: Call,
    number: int,
    file: Content,
    name: str | None,
    to: str | Sequence[str],
    subject: str | None,
    body: str,
    key: object,
) -> bool:
    addresses = [to] if isinstance(to, str) else list(to)
    if not 0 < len(addresses) <= limits.RECIPIENTS:
        raise BadInput(f"'to' takes 1 to {limits.RECIPIENTS} addresses.")
    for address in addresses:
        if not is_address(address):
            raise BadInput(not_an_address(address))
    name, data = read(file, name, limits.DOCUMENT_BYTES)
    if len(body) > limits.MIB:
        raise BadInput("A mail's body has at most 1 MiB. Put the text into the document.")
    title, text = clean_text(subject or name, 1000), clean_text(body, limits.MIB)
    envelope = Envelope(to=addresses, subject=title, body=text, filename=name)
    with call.write() as tx:
        run = _sender(tx, number)
        row = outbox.waiting(tx, "document", run.id, run.job, envelope)
        if run.no_deliver:
            _require_room(call, tx, number, name, data)
            rehearse(tx, row)
            outbox.add(tx, [row], data)
            return True
        if call.home and (cause := unmailable(addresses[0], call.home.settings.mail)):
            raise Refused(f"run.send: {cause}")
        row.status, row.next_try, row.step = Stage.STAGED, None, run.step
        row.key = _digest(tx, run, [run.due, addresses, name] if key is None else str(key))
        if old := outbox.with_key(tx, row.key):
            if not _gives_way(tx, old, row, data):
                return False
            _replace(tx, old, run)
        _require_room(call, tx, number, name, data)
        outbox.add(tx, [row], data)
    return True


def _require_room(call: Call, tx: Transaction, number: int, name: str, data: bytes) -> None:
    def written() -> int:
        streams = sum(output.sizes(tx, [number])[number].values())
        files = sum(size for other, size, _ in attachments.of_run(tx, number) if other != name)
        return streams + files + outbox.document_bytes(tx, number) + len(data)

    if cause := disk_room.refusal(call.database, written, len(data)):
        raise Refused(f"Run {number} cannot store {name!r}. {cause}")


def _is_live(row: OutboxRow) -> bool:
    return (row.status, row.error) == (Stage.STAGED, None)


def _gives_way(tx: Transaction, old: OutboxRow, new: OutboxRow, data: bytes) -> bool:
    """One that has not left and is not about to, such as a failed attempt's, gives way to the new one."""
    if _is_live(old) and any(run.ended is None for run in runs.load(tx, [old.run or 0])):
        if old.envelope != new.envelope or outbox.document(tx, old.id) != data:
            raise BadInput(
                f"{new.opened().filename!r} has the key of another document of run {old.run}. Give each its own key."
            )
        return old.run != new.run
    return old.status == Stage.STAGED or (old.status == Stage.FAILED and not old.opened().accepted)


def _replace(tx: Transaction, old: OutboxRow, run: RunState) -> None:
    """A restart of another run keeps the step that addressed the old one, and must not finish without a word of it."""
    if _is_live(old) and all(each.id != old.run for each in runs.lineage(tx, run)):
        outbox.supersede(tx, old.id, f"Run {run.id} has addressed it again, and may have sent it.")
    else:
        outbox.remove(tx, [old.id])


def _digest(tx: Transaction, run: RunState, key: object) -> str:
    """Sub-jobs share a definition, so a document may move from one to another. Anyone can submit under any name."""
    definition = definitions.get(tx, run.definition)
    whose = [identity(tx, definition.name), None] if definition.saved else [definition.name, run.username]
    return sha256(json.encode([whose, run.date, ascii(key)])).hexdigest()


def _sender(tx: Transaction, number: int) -> RunState:
    (run,) = runs.load(tx, [number])
    run.sends = True
    return run


def read(file: Content, name: str | None, most: int) -> tuple[str, bytes]:
    if isinstance(file, bytes):
        data = file
    else:
        name = os.path.basename(file) if name is None else name
        with open(file, "rb") as opened:
            data = opened.read(most + 1)
    if not name or name in (".", "..") or len(name) > _NAME_LENGTH or not name.isprintable() or "/" in name:
        raise BadInput(
            f"{name!r:.80} cannot name a file. Give name=, with up to {_NAME_LENGTH} printable characters and no '/'."
        )
    if len(data) > most:
        raise BadInput(f"{name!r} has more than {spell_size(most)}.")
    return name, data
