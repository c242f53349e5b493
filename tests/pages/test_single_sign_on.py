"""Logging in through an OpenID Connect provider."""

import base64
import hashlib
import subprocess
import sys

import httpx
import pytest
from monitor import serious_findings
from msgspec import structs
from oidc_provider import GROUPS, Provider, sign_on

from nightrun.model.errors import BadInput, Refused
from nightrun.model.step import Secret
from nightrun.operations.secret_arguments import own_secrets
from nightrun.settings_file import read_settings

both_databases = pytest.mark.databases("sqlite", "postgres")


@pytest.fixture(scope="module")
def started():
    made = Provider()
    yield made
    made.close()


@pytest.fixture
def provider(started, monitor, system):
    started.down, started.changes = False, None
    started.person("s1", "olga", "billing")
    system.write("web.toml", f'[web]\nurl = "{monitor.url}"\n{started.settings(monitor.url)}')
    web = read_settings(system.folder / "web.toml").web
    system.home.settings = structs.replace(system.home.settings, web=web)
    return started


def configure(system, **changes):
    web = system.home.settings.web
    web = structs.replace(web, oidc=structs.replace(web.oidc, **changes))
    system.home.settings = structs.replace(system.home.settings, web=web)


def callback(provider, http, subject="s1", **changes):
    """The address to which the provider sends this browser back."""
    asked = httpx.URL(http.get("/login/oidc").headers["location"]).copy_merge_params(changes)
    return provider.http.post(asked, data={"sub": subject}).headers["location"]


def log_in(provider, monitor, subject="s1"):
    http = monitor.http(None)
    return http, http.get(callback(provider, http, subject))


def is_in(http):
    return http.get("/account").status_code == 200


def rights(system):
    return {user.name: (user.role, user.jobs) for user in system.client.users() if user.issuer}


def test_a_person_comes_in_and_reaches_the_page_that_they_wanted(provider, monitor):
    page = monitor.page("/account?a=b", role=None)
    assert serious_findings(page) == []
    sign_on(page, "s1")
    page.get_by_text("You log in by single sign-on").wait_for()
    assert page.url == f"{monitor.url}/account?a=b"
    assert all(text in page.inner_text("main") for text in ("olga", "operator", "bill-*"))
    assert [each["name"] for each in page.context.cookies() if "oidc" in each["name"]] == []
    page.get_by_role("button", name="Log out").click()
    page.get_by_role("link", name="Log in with single sign-on").click()
    page.get_by_role("button", name="Deny").click()
    assert "did not log you in" in page.get_by_role("alert").inner_text()


@both_databases
def test_rights_follow_the_groups_at_each_login(provider, monitor, system):
    for groups, expected in [
        (["staff", "billing", "other"], ("operator", ["bill-*"])),
        (["payroll", "billing"], ("operator", ["bill-*", "pay-*"])),
        (["billing", "admins"], ("admin", [])),
        (["staff"], ("viewer", [])),
    ]:
        provider.person("s1", "olga", *groups)
        assert is_in(log_in(provider, monitor)[0])
        assert rights(system) == {"olga": expected}
    actions = [entry.action for entry in system.client.audit(user="olga")]
    assert actions == ["log in", "user set"] * 3 + ["log in"]


@both_databases
def test_somebody_in_no_group_gets_nothing_and_loses_what_they_had(provider, monitor, system):
    provider.person("s2", "nina", "other")
    http, answer = log_in(provider, monitor, "s2")
    assert (answer.status_code, is_in(http), rights(system)) == (403, False, {})
    assert "groups: other" in system.client.audit(action="log in refused")[0].subject
    earlier, _ = log_in(provider, monitor)
    api = system.web.http(system.client.create_token("olga"))
    provider.person("s1", "olga")
    assert "None of your groups" in log_in(provider, monitor)[1].text
    assert not is_in(earlier)
    assert system.web.http(system.client.create_token("olga")).get("/whoami").status_code == 401
    assert "in no group" in monitor.http().get("/users").text
    provider.person("s1", "olga", "staff")
    assert is_in(log_in(provider, monitor)[0])
    assert api.get("/whoami").status_code == 401


@both_databases
def test_a_name_gives_nobody_another_user(provider, monitor, system):
    system.client.add_user("chief", role="admin")
    log_in(provider, monitor)
    for name in ("chief", "Chief", "olga", "", "two words"):
        provider.person("s2", name, "admins")
        http, answer = log_in(provider, monitor, "s2")
        assert (answer.status_code, is_in(http)) == (403, False)
    assert system.client.audit(user="chief") == []
    provider.person("s1", "chief", "billing")
    assert ">olga<" in log_in(provider, monitor)[0].get("/account").text
    assert rights(system) == {"olga": ("operator", ["bill-*"])}


def test_the_same_subject_of_another_issuer_is_another_person(provider, monitor, system):
    log_in(provider, monitor)
    configure(system, issuer=provider.url.replace("localhost", "127.0.0.1"))
    assert "belongs to another user" in log_in(provider, monitor)[1].text
    assert any("another issuer" in each.text for each in system.client.doctor())


def test_an_admin_can_lock_them_but_gives_them_no_password_or_role(provider, monitor, system):
    log_in(provider, monitor)
    with pytest.raises(Refused, match="single sign-on"):
        system.client.set_password("olga", "correct horse")
    with pytest.raises(Refused, match="their groups"):
        system.client.change_user("olga", role="viewer")
    system.client.lock_user("olga")
    assert "is locked" in log_in(provider, monitor)[1].text


def test_their_tokens_count_only_as_long_as_their_last_login(provider, monitor, system):
    log_in(provider, monitor)
    api = system.web.http(system.client.create_token("olga"))
    system.clock.advance(hours=11)
    assert api.get("/whoami").status_code == 200
    system.clock.advance(hours=1)
    assert "log in to the monitor again" in api.get("/whoami").text
    log_in(provider, monitor)
    assert api.get("/whoami").status_code == 200


def test_an_answer_counts_once_and_only_for_the_login_that_asked(provider, monitor, caplog):
    http, other = monitor.http(None), monitor.http(None)
    assert http.get(callback(provider, http, nonce="another")).status_code == 502
    assert "nonce" in caplog.text
    first, second = callback(provider, http), callback(provider, http)
    assert (other.get(first).status_code, is_in(other), is_in(http)) == (403, False, False)
    assert [http.get(each).status_code for each in (first, second, first)] == [303, 303, 403]
    assert http.get("/login/oidc/callback?state=%00%3B&code=x").status_code == 403


def test_the_code_is_redeemed_with_its_verifier_and_leads_to_no_other_site(provider, monitor):
    http = monitor.http(None)
    asked = httpx.URL(http.get("/login/oidc", params={"next": "//localhost/"}).headers["location"])
    assert (
        http.get(provider.http.post(asked, data={"sub": "s1"}).headers["location"]).headers["location"] == "/"
    )
    digest = hashlib.sha256(provider.token_requests[-1]["code_verifier"].encode()).digest()
    assert asked.params["code_challenge"] == base64.urlsafe_b64encode(digest).decode().rstrip("=")


def test_only_a_sound_id_token_is_believed(provider, monitor, system):
    for provider.changes in [
        {},
        {"iss": "http://localhost"},
        {"aud": "another", "azp": system.home.settings.web.oidc.client},
        {"exp": 1},
        {"nonce": None},
        {"sub": "s2", "groups": None},
    ]:
        assert (log_in(provider, monitor)[1].status_code, rights(system)) == (502, {}), provider.changes
    provider.changes = {"groups": None}  # so they are asked of the user info
    log_in(provider, monitor)
    assert rights(system) == {"olga": ("operator", ["bill-*"])}


def test_the_wanted_address_is_kept_whole(provider, monitor):
    http, wanted = monitor.http(None), "/jobs/a.b?c=%26#not-done"
    asked = http.get("/login/oidc", params={"next": wanted}).headers["location"]
    back = provider.http.post(asked, data={"sub": "s1"}).headers["location"]
    assert http.get(back).headers["location"] == wanted


def test_other_claims_can_hold_the_name_and_the_groups(provider, monitor, system):
    configure(system, name_claim="email", groups_claim="realm.roles")
    provider.person("s1", "olga", email="olga@example.com", realm={"roles": "staff"})
    log_in(provider, monitor)
    assert rights(system) == {"olga@example.com": ("viewer", [])}


def test_local_users_and_sessions_go_on_while_the_provider_is_down(provider, monitor, system):
    def findings():
        return [each.status for each in system.client.doctor() if each.check == "sign-on"]

    earlier, _ = log_in(provider, monitor)
    assert findings() == ["ok", "warning"]
    system.client.set_password("ada", "correct horse")
    provider.down = True
    http = monitor.http(None)
    assert "use a local user" in http.get("/login/oidc").text
    http.post("/login", data={"name": "ada", "password": "correct horse"})
    assert (is_in(http), is_in(earlier), findings()) == (True, True, ["error"])


def test_the_secret_is_one_of_nightruns_own(provider, monitor, system, monkeypatch, caplog):
    monkeypatch.setenv("OIDC_SECRET", system.home.settings.web.oidc.secret)
    configure(system, secret=Secret(from_env="OIDC_SECRET"))
    assert is_in(log_in(provider, monitor)[0])
    monkeypatch.setenv("OIDC_SECRET", "canary-71")
    assert "canary-71" in own_secrets(system.database, system.home)
    assert log_in(provider, monitor)[1].status_code == 502
    assert ("invalid_client" in caplog.text, "canary-71" in caplog.text) == (True, False)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('url = "http://localhost"', "", ":3: web.oidc needs web.url"),
        ("https://login", "http://login", ":4: web.oidc.issuer must be an https"),
        ('client = "c"', "", ":3: web.oidc needs a value for 'client'"),
        ('"s"', "{}", ":6: web.oidc.secret needs exactly one"),
        (GROUPS, "", "needs 'groups'"),
        ('"viewer"', '"boss"', ":10: web.oidc.groups.staff.role"),
        ('"admin"}', '"admin", jobs = ["a"]}', ":9: web.oidc.groups.admins makes admins"),
        ("bill-*", "bill-*, pay-*", ":11: web.oidc.groups.billing has a pattern"),
    ],
)
def test_wrong_settings_are_named(tmp_path, old, new, message):
    text = '[web]\nurl = "http://localhost"\n[web.oidc]\nissuer = "https://login.example.com"\n'
    (tmp_path / "s.toml").write_text(f'{text}client = "c"\nsecret = "s"\n{GROUPS}'.replace(old, new))
    with pytest.raises(BadInput, match=message):
        read_settings(tmp_path / "s.toml")


def test_the_library_is_not_imported_unless_it_is_needed():
    code = "import sys, nightrun.web.server; sys.exit('authlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
