"""The rules that hold runs until an outside scheduler releases them."""

from msgspec import structs

from nightrun.model import limits
from nightrun.model.errors import BadInput, NotFound, Refused
from nightrun.model.intercept import Intercept
from nightrun.operations.call import Call
from nightrun.operations.operation import Cli, Section, operation
from nightrun.store.administration import audit, system
from nightrun.timing.wall_clock import local


@operation(
    "operator",
    route="POST /intercepts",
    cli=Cli(
        "intercept add",
        Section.CONTROL,
        90,
        done="Such runs are held from now on. To list them: nightrun runs --status intercepted",
    ),
)
def add_intercept(
    call: Call, *, job: str | None = None, user: str | None = None, reason: str | None = None
) -> None:
    """From now on, hold such runs when their start condition is met, until each is released.

    Parameters:
        job: Runs of jobs with such a name; * and ? are wild.
        user: Runs of such users; * and ? are wild.
        reason: Why, for the audit trail.

    Example:
        nightrun intercept add --job "billing-*" --user wf-batch
    """
    job, user = _patterns(job, user)
    zone = call.zone
    with call.write(reason) as tx:
        rules = system.intercepts(tx)
        if any((rule.job, rule.user) == (job, user) for rule in rules):
            return
        if len(rules) >= limits.INTERCEPTS:
            raise Refused(f"There can be at most {limits.INTERCEPTS} rules. Join some of them with '*'.")
        rule = Intercept(job=job, user=user, added=local(tx.now, zone), added_by=tx.user)
        system.set_intercepts(tx, [*rules, rule])
        audit.add(tx, "intercept add", str(rule))


@operation("viewer", cli=Cli("intercept list", Section.CONTROL, 100))
def intercepts(call: Call) -> list[Intercept]:
    """List the rules. For the runs that they hold: nightrun runs --status intercepted

    Example:
        nightrun intercept list
    """
    zone = call.zone
    with call.read() as tx:
        return [structs.replace(rule, added=rule.added.astimezone(zone)) for rule in system.intercepts(tx)]


@operation(
    "operator",
    route="POST /intercepts/remove",
    cli=Cli(
        "intercept remove",
        Section.CONTROL,
        110,
        done="The rule is removed. To list runs that are still held: nightrun runs --status intercepted",
    ),
)
def remove_intercept(
    call: Call, *, job: str | None = None, user: str | None = None, reason: str | None = None
) -> None:
    """Remove a rule. The runs that it holds stay held until they are released.

    Parameters:
        job: The rule's pattern for jobs, as it was added.
        user: The rule's pattern for users, as it was added.
        reason: Why, for the audit trail.

    Example:
        nightrun intercept remove --job "billing-*" --user wf-batch
    """
    wanted = _patterns(job, user)
    with call.write(reason) as tx:
        rules = {(rule.job, rule.user): rule for rule in system.intercepts(tx)}
        if wanted not in rules:
            raise NotFound(
                f"There is no rule for job {wanted[0]!r}, user {wanted[1]!r}. To list them: nightrun intercept list"
            )
        audit.add(tx, "intercept remove", str(rules.pop(wanted)))
        system.set_intercepts(tx, list(rules.values()))


def _patterns(job: str | None, user: str | None) -> tuple[str, str]:
    if job is None and user is None:
        raise BadInput("A rule needs a job, a user or both. For every run, give the job '*'.")
    for pattern in (job, user):
        if pattern is not None and not (
            pattern.strip() and pattern.isprintable() and len(pattern) <= limits.NAME_LENGTH
        ):
            raise BadInput(
                f"A pattern is 1 to {limits.NAME_LENGTH} printable characters, not {pattern[:40]!r}."
            )
    return job or "*", user or "*"
