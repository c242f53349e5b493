"""What operators and tests see of steps on engines."""

from types import SimpleNamespace

import pytest
from served import until

from nightrun import testing
from nightrun.engines.kubernetes.engine import _ELSEWHERE
from nightrun.explain.why import engines
from nightrun.model.errors import Forbidden

WAITS = "shell: echo begun; until [ -e gate ]; do sleep 0.05; done"


def causes(site, number):
    return [str(each.cause) for each in site.client.why(number).causes]


def test_why_and_status_follow_a_run_through_its_engine(site_of):
    site = site_of("background", "at_once = 1")
    instance = site.serve()
    first = site.job(WAITS, "first")
    site.until_output(first, "begun")
    second = site.job("run: [echo]", "second")
    site.apply("jobs: {other: {engine: absent, run: [echo]}}")
    other = site.client.start("other")
    assert [causes(site, each) for each in (first, second, other)] == [
        ["running"],
        ["engine full"],
        ["no engine"],
    ]
    assert "on the engine 'far' for" in site.client.why(first).text
    assert f"Longest there: {first} (first" in site.client.why(second).text
    assert "far: 1 of 1 steps" in site.run("status")
    assert site.client.show(first).engine == "far"
    assert [(each.run, each.engine, each.outcome) for each in site.client.tonight().spans] == [
        (first, "far", "active")
    ]
    assert "no instance that is running has its engine 'absent'." in str(site.client.doctor())

    instance.kill()
    instance.wait()
    until(lambda: "until an instance that has that engine finds it again" in site.client.why(first).text)
    site.client.kill(first)
    assert causes(site, first) == ["instance died", "stopping"]
    site.serve()
    until(lambda: site.client.get(second).ended)
    assert site.client.get(first).reason == "killed"


def test_doctor_checks_each_engine(site_of, monkeypatch):
    site = site_of("background", '[engines.odd]\nkind = "odd"')
    monkeypatch.syspath_prepend(site.place.variables["PYTHONPATH"])
    good, bad = (each for each in site.client.doctor() if each.check == "engines")
    assert (good.status, good.text) == ("ok", "far can run steps")
    assert bad.status == "error"
    assert "there is no kind 'odd'" in bad.text


def test_run_uses_an_engine_and_does_not_wait_for_a_missing_one(site_of, monkeypatch):
    site = site_of("background")
    monkeypatch.setenv("PYTHONPATH", site.place.variables["PYTHONPATH"])
    site.write(
        "a.yaml", "jobs: {a: {steps: [{engine: far, shell: echo there}, {engine: absent, run: [echo]}]}}"
    )
    assert site.run("run", "a.yaml", code=1) == "there\n"
    site.write("b.yaml", "jobs: {b: {engine: absent, run: [echo]}}")
    assert site.run("run", "b.yaml", code=1) == ""


def test_play_keeps_within_at_once_and_reaches_no_engine(tmp_path):
    (tmp_path / "nightrun.toml").write_text(
        'work_processes = 2\n[engines.far]\nkind = "absent"\nat_once = 3\n'
    )
    members = ", ".join(f"m{number}: {{program: 'only:there'}}" for number in range(6))
    (tmp_path / "jobs.yaml").write_text(
        f"jobs:\n  chain: {{start: {{time: '01:00'}}, engine: far, members: {{{members}}}}}\n"
        "  mixed: {start: {time: '05:00'}, steps: [{run: a}, {run: b, engine: other}, {run: c, image: d}]}\n"
    )
    with testing.play(tmp_path / "jobs.yaml", start="2027-03-01", days=1, default_duration="1h") as night:
        assert [(run.status, run.ended.hour) for run in night.runs("chain") + night.runs("mixed")] == [
            ("finished", 3),
            ("finished", 8),
        ]
        assert [(each.hour.hour, each.busy) for each in night.client.stats().hours] == [(5, 1), (7, 1)]


@pytest.mark.parametrize("keys", ["engine: far", "image: tools", "engine: far, cpus: 2"])
def test_only_an_admin_sets_the_keys_or_changes_such_a_job(system, keys):
    system.client.add_user("sam", role="scheduler")
    sam = system.web.connect(system.client.create_token("sam"))
    with pytest.raises(Forbidden, match="only an admin may set"):
        sam.edit(f"jobs: {{a: {{steps: [{{program: 'work:ok', {keys}}}]}}}}")
    system.client.edit(f"jobs: {{a: {{program: 'work:ok', {keys}}}}}")
    with pytest.raises(Forbidden, match="which is an admin's"):
        sam.edit("jobs: {a: {program: 'work:fail'}}")


def test_why_gives_the_cause_of_the_engine(site_of):
    site = site_of("background")
    site.serve()
    site.write("background", "a file where the engine wants its folder")
    number = site.job("run: [echo]")
    until(lambda: causes(site, number) == ["engine waits", "running"])
    assert "The engine 'far' says: FileExistsError" in site.client.why(number).text


def test_why_keeps_the_way_out_at_the_end_of_a_long_cause():
    place = f"the namespace 'nightly-batch' at https://{'0' * 32}.gr7.eu-central-1.clusters.example"
    step = SimpleNamespace(engine="far", waiting=_ELSEWHERE.format(there=place, here=place))
    (finding,) = engines.waiting(step)
    assert finding.sentence.endswith("kill the run.")
