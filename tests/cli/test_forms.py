"""--json, --csv and --reason on the commands that are written by hand."""

import csv
import json

import pytest

pytestmark = pytest.mark.databases("sqlite")


def names(result):
    return [row["name"] for row in csv.DictReader(result.stdout.splitlines())]


def test_what_shows_a_table_prints_it_as_csv(cli, home):
    home.apply("""
        modes: {day: {from: "06:00"}, night: {from: "20:00"}}
        trees: {mass: {activities: {copy: {program: "work:ok", tasks: {csv: tasks.csv}}}}}
    """)
    home.start("app01")
    tree = home.client.tree_create("mass")
    for words, rows in [
        (["status"], ["app01"]),
        (["mode"], ["day", "night"]),
        (["tree", "show", tree], ["copy"]),
    ]:
        assert names(cli(*words, "--csv")) == rows
        cli(*words, "--csv", "--json", code=2)


def test_schema_and_service_print_json(cli, home):
    assert cli("schema", "--json").stdout == cli("schema").stdout
    assert json.loads(cli("service", "--json").stdout) == cli("service").stdout


def test_init_and_backup_keep_their_reason(cli, tmp_path):
    made = json.loads(cli("init", "--reason", "new plant", "--json").stdout)
    assert "nightrun-db-backup" in made["installed"]
    cli("backup", "monday.backup", "--reason", "before the upgrade")
    trail = {(each["action"], each["reason"]) for each in json.loads(cli("audit", "--json").stdout)}
    assert trail == {("apply", "new plant"), ("backup", "before the upgrade")}
