"""What is wrong with a job's `recipients` and `notify`, and which of them the settings cannot reach."""

import re
from collections.abc import Iterator

from nightrun.model import limits
from nightrun.model.delivery_settings import is_address, not_an_address, unmailable, unreachable
from nightrun.model.errors import KeyPath, Problem, under
from nightrun.model.job import Job, Notify, Recipient
from nightrun.model.settings import Settings

_WORD = re.compile(r"\w[\w.-]{0,126}", re.ASCII)
_OPTION_VALUE = re.compile(r"[\w.,:+-]{1,200}", re.ASCII)


def check_delivery(job: Job) -> Iterator[Problem]:
    if sum(1 + len(each.cc) + len(each.bcc) for each in job.recipients) > limits.RECIPIENTS:
        yield Problem(
            ("recipients",), f"a job has at most {limits.RECIPIENTS} recipients. Use a mailing list."
        )
        return
    for index, recipient in enumerate(job.recipients):
        yield from under(("recipients", index), _recipient(recipient))
    for path, name in _notified(job):
        if "://" in name:
            cause = "a URL cannot stand here. Put it under [contacts] in nightrun.toml, and name the contact."
            yield Problem(path, cause)
        elif "@" in name and not is_address(name):
            yield Problem(path, not_an_address(name))
    if isinstance(job.notify, Notify) and job.deadline is None:
        for topic in filter(job.told_of, ("late", "at_risk")):
            cause = f"{topic!r} has no effect without a 'deadline' beside 'notify'. Add one, or remove it."
            yield Problem(("notify", topic), cause)
    for path, step in job.placed_steps:
        if not (step.parallel and step.parallel.spool_name):
            continue
        place = (*path, "parallel", "spool_name")
        if "{{" in step.parallel.spool_name:
            cause = "'spool_name' takes no template, and the braces would go out as they are. Remove them."
            yield Problem(place, cause)
        if not any(each.printer for each in job.recipients):
            yield Problem(place, "'spool_name' prints each sub-job's list. Add a printer to 'recipients'.")
        elif len(job.all_steps) == 1:
            for index, each in enumerate(job.recipients):
                if each.printer and each.subject:
                    cause = (
                        "'subject' has no effect, since 'spool_name' is the title of each list. Remove it."
                    )
                    yield Problem(("recipients", index, "subject"), cause)
        elif step.parallel.spool == "always":
            yield Problem(
                place, "the lists would be printed again with the job's own. Add 'spool: on-error'."
            )


def unreachable_parts(job: Job, settings: Settings) -> Iterator[Problem]:
    for index, recipient in enumerate(job.recipients):
        if recipient.email and (cause := unmailable(recipient.email, settings.mail)):
            yield Problem(("recipients", index, "email"), cause)
    for path, name in _notified(job):
        if cause := unreachable(name, settings.mail, settings.contacts):
            yield Problem(path, cause)


def _notified(job: Job) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(job.notify, list):
        yield from ((("notify", index), name) for index, name in enumerate(job.notify))
    elif job.notify:
        for topic in Notify.__struct_fields__:
            yield from ((("notify", topic, index), name) for index, name in enumerate(job.told_of(topic)))


def _recipient(recipient: Recipient) -> Iterator[Problem]:
    if (recipient.email is None) == (recipient.printer is None):
        yield Problem((), "a recipient needs exactly one of 'email' and 'printer'.")
        return
    misplaced, owner = (("cc", "bcc"), "email") if recipient.email is None else (("options",), "printer")
    for key in misplaced:
        if getattr(recipient, key):
            yield Problem((key,), f"{key!r} has no effect without {owner!r}. Remove it.")
    if recipient.email is not None:
        for key, addresses in (("email", [recipient.email]), ("cc", recipient.cc), ("bcc", recipient.bcc)):
            yield from (Problem((key,), not_an_address(each)) for each in addresses if not is_address(each))
    elif not _WORD.fullmatch(recipient.printer or ""):
        yield Problem(("printer",), "a printer's name has letters, digits, '_', '.' and '-'. See: lpstat -e")
    for name, value in recipient.options.items():
        if not (_WORD.fullmatch(name) and _OPTION_VALUE.fullmatch(value)):
            yield Problem(("options", name), "an option is one word with one word, such as media: A4.")
    if not 0 < len("-" if recipient.subject is None else recipient.subject) <= limits.SUBJECT_LENGTH:
        yield Problem(("subject",), f"a subject has 1 to {limits.SUBJECT_LENGTH} characters.")
