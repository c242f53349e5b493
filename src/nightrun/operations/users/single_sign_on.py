"""Let in somebody whom the provider has identified, with the rights that their groups give now."""

from msgspec import structs

from nightrun.model.errors import Unauthenticated
from nightrun.model.oidc import Oidc, Rights
from nightrun.model.user import UserRecord
from nightrun.operations.call import Call
from nightrun.operations.users import accounts, authentication
from nightrun.operations.users.oidc_provider import Person
from nightrun.store.administration import audit, system, users
from nightrun.store.transaction import Transaction

# A provider does not tell when somebody leaves, so its word counts for a token no longer than for a session.
CONFIRMED_SECONDS = authentication.SESSION_SECONDS


def log_in(call: Call, oidc: Oidc, person: Person, source: str) -> str:
    """A session token. A refusal is raised after the commit, which keeps its entry and what it took away."""
    rights = oidc.rights_of(person.groups)
    with call.read() as tx:
        user = users.with_subject(tx, oidc.issuer, person.subject)
    # Until they are a user, the name that they claim may be another's, and must not sign an entry.
    with call.database.transaction("write", user.name if user else "single sign-on") as tx:
        user = users.with_subject(tx, oidc.issuer, person.subject)
        if user:
            user = _update(tx, user, rights)
        origin = f"from {source} by single sign-on, subject {person.subject}"
        refusal = _refusal(tx, oidc, person, user, rights)
        if rights and not refusal:
            user = user or _add(tx, oidc, person, rights)
            tx.user = user.name
            audit.add(tx, "log in", f"user {user.name} {origin}")
            return authentication.issue(tx, user.name, "session", tx.now + authentication.SESSION_SECONDS)[1]
        groups = ", ".join(person.groups) or "none"
        audit.add(tx, "log in refused", f"{person.name[:80]!r} {origin}, groups: {groups}", refusal)
    raise Unauthenticated(f"{refusal} Ask an admin.")


def _refusal(
    tx: Transaction, oidc: Oidc, person: Person, user: UserRecord | None, rights: Rights | None
) -> str | None:
    if not rights:
        return "None of your groups has a role in nightrun."
    if user:
        cause = user.denial(tx.now)
        return cause and f"User {user.name!r} {cause}."
    if not authentication.is_name(person.name):
        return f"The provider's {oidc.name_claim!r} is {person.name[:80]!r}, which cannot be a user's name."
    if any(each.name.lower() == person.name.lower() for each in users.every(tx)):
        return f"The name {person.name!r} belongs to another user."
    return None


def _add(tx: Transaction, oidc: Oidc, person: Person, rights: Rights) -> UserRecord:
    user = UserRecord(
        name=person.name,
        role=rights.role,
        jobs=rights.jobs,
        issuer=oidc.issuer,
        subject=person.subject,
        confirmed_until=tx.now + CONFIRMED_SECONDS,
    )
    authentication.add(tx, user)
    system.revise(tx)
    return user


def _update(tx: Transaction, before: UserRecord, rights: Rights | None) -> UserRecord:
    """Without rights the row stays, so that their name and a lock stay theirs."""
    if rights:
        until = tx.now + CONFIRMED_SECONDS
        user = structs.replace(before, role=rights.role, jobs=rights.jobs, confirmed_until=until)
    else:
        user = structs.replace(before, role="viewer", confirmed_until=None)
        users.remove_tokens(tx, user.name)
    users.save(tx, user)
    if str(user) != str(before):
        accounts.confine_contacts(tx, before, user)
        audit.add(tx, "user set", str(user), "Their groups have changed.")
        system.revise(tx)
    return user
