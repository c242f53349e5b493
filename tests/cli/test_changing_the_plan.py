"""`hold`, `release`, `cancel` and `bypass`, of one run, of several, and by date."""

import json

import pytest

from nightrun.client.local import Client
from nightrun.model.errors import Refused
from nightrun.operations.call import Call

pytestmark = pytest.mark.databases("sqlite")


def test_one_run_gives_one_and_several_give_a_list(home, cli):
    first, second = (home.client.submit("work:ok", at="+1d") for _ in range(2))
    assert json.loads(cli("hold", first, "--json").stdout)["status"] == "scheduled"
    assert "is not held" in cli("release", first, second, code=1).output
    assert [each["reason"] for each in json.loads(cli("cancel", first, second, "--json").stdout)] == [
        "withdrawn"
    ] * 2


def test_nights_are_changed_by_date(home, cli):
    home.apply('jobs: {load: {start: {time: "12:00"}, run: "true"}}')
    assert cli("cancel", "load", "--from", "+2d", "--to", "+3d").stdout.count("will be cancelled.") == 2
    assert "will be bypassed" in cli("bypass", "load", "--date", "+2d", "--result", "[1]").stdout
    assert "cancelled by" in cli("forecast").stdout
    assert cli("release", "load", "--from", "today", "--to", "+9d").stdout.count("is released.") == 2
    assert "leave --now out" in cli("release", "load", "--date", "+2d", "--now", code=2).output


def test_a_bypass_takes_its_result_as_json_and_shows_in_lists(home, cli):
    number = home.client.submit("work:ok", at="+1d")
    home.client.cancel(number)
    assert "it is not JSON" in cli("bypass", number, "--result", "done", code=2).output
    done = json.loads(cli("bypass", number, "--result", '{"rows": 0}', "--json").stdout)
    assert done["result"] == {"rows": 0}
    assert "finished, bypassed" in cli("runs").stdout
    assert "finished, bypassed" in cli("show", done["id"]).stdout


@pytest.mark.databases("sqlite")
def test_approving_a_bypass_does_not_wait_for_the_members_turn(cli, home):
    home.apply("""
        jobs:
          pay:
            protected: true
            members:
              one: {run: "true"}
              two: {run: "true", start: {after: one}}
    """)
    home.client.start("pay")
    with pytest.raises(Refused, match="Another user must approve"):
        Client(Call(home.database, home.home, "bo")).bypass("pay/two", reason="paid by hand")
    assert "will be bypassed" in cli("approve", "pay/two").output
