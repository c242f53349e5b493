"""Users, tokens and logins, and what becomes of a locked user's runs."""

import pytest

from nightrun.model.errors import BadInput, Forbidden, Refused, TooManyAttempts, Unauthenticated
from nightrun.model.user import Actor
from nightrun.operations.call import Call
from nightrun.operations.users import authentication
from nightrun.operations.users.authentication import by_token, log_in, log_out

PASSWORD = "correct horse"
sqlite = pytest.mark.databases("sqlite")


@pytest.fixture
def call(system):
    return Call(system.database, system.home)


def is_refused(call, token):
    try:
        by_token(call, token)
    except Unauthenticated:
        return True
    return False


def test_a_token_counts_until_it_is_revoked_or_expires_or_its_user_is_gone(system, call):
    client = system.client
    client.add_user("erp", role="operator", jobs=["billing-*"], technical=True, expires="2d")
    kept, revoked = client.create_token("erp"), client.create_token("erp", label="old")
    brief = client.create_token("erp", expires="1h")
    assert by_token(call, kept) == Actor("erp", "operator", ("billing-*",))
    with call.read() as tx:
        assert kept[3:] not in repr(tx.rows("SELECT * FROM tokens") + tx.rows("SELECT * FROM audit"))

    client.revoke_token(next(each.id for each in client.tokens("erp") if each.label == "old"))
    system.clock.advance(hours=1)
    assert [is_refused(call, each) for each in (kept, revoked, brief, "", "\ud800")] == [False] + [True] * 4
    client.lock_user("erp")
    assert is_refused(call, kept)
    client.unlock_user("erp")
    system.clock.advance(days=2)
    assert is_refused(call, kept)
    client.change_user("erp", role="viewer", all_jobs=True, never_expires=True)
    assert by_token(call, kept) == Actor("erp", "viewer")
    client.remove_user("erp")
    client.add_user("erp", role="admin")
    assert is_refused(call, kept)


@sqlite
def test_bad_users_are_refused(system):
    client = system.client
    client.add_user("erp", role="viewer", technical=True)
    for name, options, cause in [
        ("erp", {}, "already"),
        ("a b", {}, "not a user's name"),
        ("a", {"role": "boss"}, "'role' takes"),
        ("a", {"role": "admin", "jobs": ["x"]}, "would not hold"),
        ("a", {"jobs": [""]}, "matches no job"),
        ("a", {"expires": "2020-01-01"}, "has passed"),
    ]:
        with pytest.raises(BadInput, match=cause):
            client.add_user(name, **{"role": "viewer"} | options)
    with pytest.raises(BadInput, match="10 to 256"):
        client.set_password("erp", "short")
    with pytest.raises(Refused, match="technical"):
        client.set_password("erp", PASSWORD)
    assert [user.name for user in client.users()] == ["erp"]


def test_a_session_ends_with_a_logout_a_new_password_or_its_time(system, call, as_):
    system.client.add_user("sam", role="viewer")
    system.client.set_password("sam", PASSWORD)
    first, second = (log_in(call, "sam", PASSWORD, "here") for _ in range(2))
    log_out(call, first)
    assert (is_refused(call, first), by_token(call, second).name, system.client.tokens()) == (True, "sam", [])
    with pytest.raises(Forbidden):
        as_("viewer").change_password("a wrong guess", "battery staple")
    as_("viewer").change_password(PASSWORD, "battery staple")
    third = log_in(call, "sam", "battery staple", "here")
    assert (is_refused(call, second), is_refused(call, third)) == (True, False)
    system.clock.advance(hours=12)
    assert is_refused(call, third)


@sqlite
def test_failed_logins_are_slowed_alike_for_names_that_exist_and_others(system, call):
    system.client.add_user("sam", role="viewer")
    system.client.set_password("sam", PASSWORD)

    def answer(name, source, password="wrong"):
        with pytest.raises(Unauthenticated) as caught:
            log_in(call, name, password, source)
        return type(caught.value), str(caught.value)

    known, unknown = ([answer(name, f"host{each}") for each in range(6)] for name in ("sam", "nobody\0"))
    assert known == unknown
    assert [kind for kind, _ in known] == [Unauthenticated] * 5 + [TooManyAttempts]
    assert answer("sam", "elsewhere", PASSWORD)[0] is TooManyAttempts
    system.clock.advance(seconds=1)
    assert log_in(call, "sam", PASSWORD, "elsewhere")

    assert [answer(f"user{each}", "busy")[0] for each in range(21)][-2:] == [Unauthenticated, TooManyAttempts]
    system.client.lock_user("sam")
    assert answer("sam", "here", PASSWORD) == known[0]


def test_the_setup_secret_creates_one_admin(system, call):
    secret, other = authentication.setup_secret(call), authentication.setup_secret(call)
    assert is_refused(call, secret)
    with pytest.raises(Unauthenticated):
        authentication.create_first_admin(call, "guess", "root", PASSWORD)
    session = authentication.create_first_admin(call, secret, "root", PASSWORD)
    assert by_token(call, session) == Actor("root", "admin")
    assert authentication.setup_secret(call) is None
    system.client.remove_user("root")
    for used in (secret, other):
        with pytest.raises(Unauthenticated):
            authentication.create_first_admin(call, used, "second", PASSWORD)


@sqlite
def test_the_last_admin_cannot_be_shut_out_over_http(system, as_):
    system.client.add_user("sam", role="admin")
    system.client.add_user("without-a-way-in", role="admin")
    system.client.create_token("sam")
    sam = as_("admin")
    for ask in (
        lambda: sam.lock_user("sam"),
        lambda: sam.remove_user("sam"),
        lambda: sam.change_user("sam", role="scheduler"),
        lambda: sam.change_user("sam", expires="1h"),
        lambda: sam.revoke_token(sam.tokens()[0].id),
    ):
        with pytest.raises(Refused, match="last admin"):
            ask()
    sam.create_token("without-a-way-in")
    sam.lock_user("sam")
    system.client.lock_user("without-a-way-in")
    assert [user.locked for user in system.client.users()] == [True, True]


def test_a_locked_or_expired_users_runs_are_cancelled_when_they_come_to_start(system, as_):
    client = system.client
    client.add_user("batch", role="viewer", technical=True)
    client.add_user("sam", role="scheduler", expires="30m")
    system.apply("""
        jobs:
          hourly: {user: batch, start: {every: 1h}, program: "work:ok", retry: {times: 2}}
          chain: {user: batch, members: {one: {user: other, program: "work:ok"}}}
        """)
    system.start()
    later = as_("scheduler").submit("work:ok", at="2027-03-01 13:00")
    client.lock_user("batch")
    assert "Its user 'batch' is locked, so it will be cancelled" in client.why("hourly").text
    assert "Its user 'sam' expires before its time" in client.why(later).text
    chain, unknown = client.start("chain"), client.submit("work:ok")
    system.at("2027-03-01T13:00")
    assert system.statuses([later, chain, unknown]) == ["error", "error", "finished"]
    assert "Its user 'sam' has expired." in client.why(later).text
    assert system.runs("chain/one") == []
    assert {(run.message, run.started) for run in system.runs("hourly")[:-1]} == {
        ("Its user 'batch' is locked.", None)
    }
    client.unlock_user("batch")
    system.at("2027-03-01T14:00")
    assert system.outcomes("hourly")[-3:] == ["error", "finished", "released"]
