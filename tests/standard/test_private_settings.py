"""Secrets that are written into a home's files are for its owner alone."""

import os
import stat

import pytest

from nightrun.home import create_home, find_home
from nightrun.operations.doctor import home as checks

MAIL = '[mail]\nhost = "localhost"\nfrom = "a@example.com"\nuser = "u"\n'
WORKSTATION = '[workstations.ERP]\nurl = "https://localhost"\n'
SECRETS = [
    ("database", 'database = "postgresql://u:canary@localhost/n"'),
    ("database", 'database = "postgres://localhost/n?user=u&password=canary"'),
    ("mail.password", MAIL + 'password = "canary"'),
    ("contacts.ops", 'contacts.ops = ["slack://canary"]'),
    ("contacts.ops", 'contacts.ops = [{url = {from_env = "URL"}, secret = "canary"}]'),
    ("sources.erp", 'sources.erp = "postgresql://u:canary@localhost/n"'),
    ("sources.erp", 'sources.erp = {url = "postgresql://localhost/n?sslpassword=canary"}'),
    ("workstations.ERP.token", WORKSTATION + 'token = "canary"'),
]
NO_SECRETS = f"""
database = "postgresql://u@localhost:5432/n"
sources.erp = {{url = "postgresql://u@localhost/n", password = {{from_env = "P"}}}}
sources.file = "sqlite:///a:b@c.db"
contacts.ops = ["ops@example.com", {{url = {{from_file = "url"}}}}]
{MAIL}password = {{from_env = "P"}}
{WORKSTATION}token = {{from_env = "T"}}
"""


def errors(folder, text, mode):
    (folder / "nightrun.toml").write_text(text)
    (folder / "nightrun.toml").chmod(mode)
    return [text for status, text in checks.settings(find_home(folder)) if status == "error"]


def test_new_settings_are_private_whatever_the_umask(tmp_path):
    usual = os.umask(0)
    try:
        create_home(tmp_path)
    finally:
        os.umask(usual)
    assert stat.S_IMODE((tmp_path / "nightrun.toml").stat().st_mode) == 0o600


@pytest.mark.parametrize(("key", "text"), SECRETS)
def test_doctor_objects_to_a_secret_that_every_user_can_read(tmp_path, key, text):
    (error,) = errors(tmp_path, text, 0o644)
    assert f"in {key}. " in error
    assert "canary" not in error
    assert errors(tmp_path, text, 0o600) == []


def test_settings_that_only_name_their_secrets_may_be_read(tmp_path):
    assert errors(tmp_path, NO_SECRETS, 0o644) == []


def test_doctor_objects_to_readable_variables_of_the_service(tmp_path):
    variables = create_home(tmp_path).state / "environment"
    variables.write_text("TOKEN=canary\n")
    variables.chmod(0o644)
    assert errors(tmp_path, "", 0o600) == []
    variables.parent.chmod(0o711)
    assert "the service's secrets" in errors(tmp_path, "", 0o600)[0]
