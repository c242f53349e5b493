"""sapevt, r3batch and wait --event, between a home and a workstation."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from harness import System

from nightrun import Unavailable
from nightrun.cli import workstations
from nightrun.operations.events import raises


@pytest.fixture
def erp(home, tmp_path):
    made = System(tmp_path / "erp")
    home.write(
        "nightrun.toml",
        f"""
        [workstations.LOCAL]
        sid = "NR1"
        [workstations.SAPWS]
        url = "{made.web.url}"
        token = "{made.web.token}"
        sid = "C11"
        nr = "07"
        xbpversion = 3
        """,
    )
    home.write("C11_D07", "# SAPSYSTEMNAME = OLD\nSAPSYSTEMNAME = C11\nSAPSYSTEM = 07\n")
    home.write("P01_D00", "SAPSYSTEMNAME=P01\n")
    yield made
    made.close()


def raised(system):
    return [(each.name, each.param) for each in system.client.events()][::-1]


def states(system):
    return [each.state for each in system.client.events()][::-1]


def test_sapevt_raises_on_the_system_that_it_names(cli, home, erp, monkeypatch):
    cli("sapevt", "PLAIN")
    monkeypatch.setenv("NIGHTRUN_URL", erp.web.url)  # a name beats it
    cli("sapevt", "HERE", "-p", "-a b", "name=NR1", "nr=00")
    places = ["name=C11 nr=07", "name=sapws", "nr=7", "pf=C11_D07", f"pf={erp.folder}/nightrun.toml"]
    for place in places:
        cli("sapevt", "THERE", *place.split(), "-p", place[:20])
    assert raised(home) == [("PLAIN", None), ("HERE", "-a b")]
    assert raised(erp) == [("THERE", place[:20]) for place in places]


def test_sapevt_raises_nothing_if_the_system_is_in_doubt(cli, home, erp):
    for words, cause in {
        "GO name=P01": "No system is known by name=P01",
        "GO name=C11 nr=00": "No system is known by name=C11 nr=00",
        "GO nr=00": "No system is known by nr=00",
        "GO nr=x": "not one from 00 to 99",
        "GO name=": "name= is empty",
        "GO name=C11 name=NR1": "given twice",
        "GO pf=P01_D00": "No system is known by name=P01",
        "GO pf=C11_D07 name=NR1": "says SAPSYSTEMNAME = C11",
        "GO pf=work.py": "names no system",
        "GO pf=gone": "cannot read it",
        "GO pf=gone/nightrun.toml": "is not a home",
        "GO mshost=erp": "is none of pf=",
        "name=C11": "The event is missing",
        f"GO name=NR1 --url {erp.web.url}": "takes no --url",
        f"GO -p {'p' * 65} name=C11": "at most 64",
    }.items():
        assert cause in cli("sapevt", *words.split(), code=2).stderr
    assert raised(home) == raised(erp) == []


def test_sapevt_keeps_a_trace(cli, home, erp):
    cli("sapevt", "GO", "-t", "name=C11")
    cli("sapevt", "GO", "-t", "name=P01", code=2)
    good, bad = (home.folder / "dev_evt").read_text().splitlines()
    assert good.endswith("GO name=C11: Event GO is raised on SAPWS.")
    assert "No system is known" in bad


def test_r3batch_commits_one_parameter_or_all(cli, home, erp):
    for system in (home, erp):
        for param in ("a b", "c", None):
            system.client.raise_event("GO", param)
    cli("r3batch", "-t", "PI", "-c", "SAPWS", "--", " -t CE -evtid GO -evtpar 'a b'")
    assert states(erp) == ["committed", "new", "new"]
    for words, cause in [
        (["PI", "-c", "SAPWX", "--", "-t CE -evtid GO"], "Did you mean 'SAPWS'"),
        (["LJ", "-c", "SAPWS", "--", "-t CE -evtid GO"], "only task is PI"),
        (["PI", "-c", "SAPWS", "--", "-evtid GO"], "only subtask is CE"),
        (["PI", "-c", "SAPWS", "--", "-t CE -evtid GO -evtpar ''"], "-evtpar is empty"),
    ]:
        assert cause in cli("r3batch", "-t", *words, code=2).stderr
    done = cli("r3batch", "-t", "PI", "-c", "sapws", "--", "-t", "CE", "-evtid", "GO")
    assert (done.stdout, states(erp), states(home)) == (
        "Committed 2 raises.\n",
        ["committed"] * 3,
        ["new"] * 3,
    )


def test_links_are_these_commands(home):
    for name, *words in (
        ["sapevt", "GO", "-p", "1"],
        ["r3batch", "-t", "PI", "-c", "LOCAL", "--", " -t CE -evtid GO"],
    ):
        (home.folder / name).symlink_to(Path(sys.executable).with_name("nightrun"))
        subprocess.run([f"./{name}", *words], check=True)
    assert (raised(home), states(home)) == ([("GO", "1")], ["committed"])


def test_wait_takes_an_earlier_raise_only_with_the_history(cli, home, erp):
    for system in (home, erp):
        system.client.raise_event("GO", "a")
    assert "GO was not raised within" in cli("wait", "--event", "GO", "--timeout", "0.01", code=124).stderr
    cli("wait", "--event", "GO", "--event-param", "b", "--history", "--timeout", "0.01", code=124)
    assert "with the parameter 'a'" in cli("wait", "--event", "-evtid GO", "--history").stdout
    follows = ("wait", "--event", 'SAPWS::"-evtid GO -commit"', "--timeout", "0.2")
    assert json.loads(cli(*follows, "--json").stdout)["param"] == "a"
    assert (states(home), states(erp)) == (["new"], ["committed"])
    cli(*follows, code=124)


def test_wait_outlasts_an_outage_and_another_waiters_commit(cli, home, monkeypatch):
    ask = workstations.ask

    def away_at_first(operation, *arguments, **options):
        if operation is raises.next_events and not raised(home):
            home.client.raise_event("GO", "meanwhile")
            home.client.commit_events("GO")
            raise Unavailable("It is down.")
        return ask(operation, *arguments, **options)

    monkeypatch.setattr(workstations, "ask", away_at_first)
    done = cli("wait", "--event", "GO")
    assert "'meanwhile'" in done.stdout
    assert done.stderr == "It is down. The wait goes on.\n"


@pytest.mark.parametrize("words", ["", "1 --event GO", "1 --commit", "--history", "--event GO --return-code"])
def test_wait_is_for_a_run_or_an_event(cli, words):
    assert "either a RUN, or --event" in cli("wait", *words.split(), code=2).stderr


def test_the_audit_trail_has_their_reason(cli, home):
    cli("sapevt", "GO", "--reason", "raised by hand")
    cli("r3batch", "--reason", "stale", "-t", "PI", "-c", "LOCAL", "--", " -t CE -evtid GO")
    assert [each.reason for each in home.client.audit(limit=2)] == ["stale", "raised by hand"]
