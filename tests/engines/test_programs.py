"""Program steps on every engine, and what `current()` does over HTTP."""

import os
import sys
from pathlib import Path

import httpx
import pytest
from msgspec import json
from served import free_port, until

from nightrun.model.errors import BadInput
from nightrun.model.messages import Report
from nightrun.model.run import Reason
from nightrun.operations.users.authentication import digest_of
from nightrun.settings_file import read_settings
from nightrun.worker.engine.__main__ import main
from nightrun.worker.engine.files import read_report, report_bytes

PROGRAMS = Path(__file__).parent / "image_programs"
ENV = f"env: {{PYTHONPATH: {PROGRAMS}, KEY: {{from_env: TOKEN}}, DAY: '{{{{ date }}}}'}}\n"


def start(site, program, keys="", name="job"):
    return site.job(f"program: far_programs:{program}\n{ENV}{keys}", name, python=True)


def test_a_program_gets_its_arguments_and_reports_how_it_ended(site):
    site.serve(TOKEN="canary-4711", PRIVATE="not-for-steps")
    facts = start(site, "facts", "params: {day: '{{ date }}', count: 3}\nok: [0, 4]", "facts")
    hows = ("skip", "exit", "crash", "large", "raise", "submit")
    ends = {how: start(site, "ends", f"params: {{how: {how}}}", how) for how in hows}

    assert [site.outcome(each) for each in (facts, *ends.values())] == ["finished", "skipped", *["error"] * 5]
    run = site.client.get(facts)
    assert run.result == {"id": facts, "job": "facts", "same": True, "count": 3, "has": None}
    assert (run.return_code, site.spool(facts)) == (4, "listed ***\n")
    assert site.client.log(facts).endswith(" INFO aside\n")
    shown = {how: site.client.show(number) for how, number in ends.items()}
    assert shown["skip"].message == "Nothing today."
    assert (shown["exit"].return_code, shown["crash"].return_code) == (3, 9)
    assert "without a report" in shown["crash"].message
    assert "Its engine passes on" in shown["large"].message
    assert shown["raise"].message.startswith("ValueError: first")
    assert shown["raise"].dump.startswith("Traceback")
    assert shown["raise"].dump.endswith("last\n")
    assert "api_url" in shown["submit"].message
    site.until_clean()


def test_sub_jobs_get_their_selections_and_a_kill_reaches_the_program(site):
    site.serve(TOKEN="canary-4711")
    patient = start(site, "patient", name="patient")
    parallel = (
        "{at_once: 2, split: customer, workload_per_job: 1, worklist: {program: 'far_programs:customers'}}"
    )
    billing = start(site, "bill", f"parallel: {parallel}", "billing")
    site.until_output(patient, "begun")
    assert "canary-4711" not in site.place.readable(site)
    site.client.kill(patient)

    assert (site.outcome(patient), site.spool(patient)) == ("killed", "begun\nbye\n")
    assert site.outcome(billing) == "finished"
    assert sorted(site.spool(each.id) for each in site.client.runs(parent=billing)) == [
        f"c{n}\n" for n in range(4)
    ]


def test_sub_jobs_do_not_pass_over_the_default_of_their_selection(site_of):
    site = site_of("background")
    site.serve(TOKEN="canary-4711")
    parallel = "parallel: {at_once: 1, split: customer, worklist: {program: 'far_programs:customers'}}"
    unsaid = start(site, "bill_but_one", parallel, "unsaid")
    said = start(site, "bill_but_one", f"{parallel}\nparams: {{customer: '!c2'}}", "said")

    assert (site.outcome(unsaid), site.spool(unsaid)) == ("error", "")
    assert "Give 'customer' in the job's params" in site.client.log(unsaid)
    assert (site.outcome(said), sorted(site.spool(said).split())) == ("finished", ["c0", "c1", "c3"])


def test_what_a_template_fills_in_does_not_widen_a_selection(site_of):
    site = site_of("background")
    site.serve(TOKEN="canary-4711")
    site.apply("vars: {none: []}")
    values = ("'c*'", "\"{{ 'c*' }}\"", '"{{ vars.none }}"', "[c1, \"{{ 'c2' }}\"]")
    numbers = [
        start(site, "bill", f"params: {{customer: {each}}}", f"job{n}") for n, each in enumerate(values)
    ]

    assert [site.outcome(each) for each in numbers] == ["finished", "finished", "error", "finished"]
    assert [site.spool(each) for each in numbers] == ["c0 c1 c2 c3\n", "\n", "", "c1 c2\n"]


def test_a_python_without_nightrun_is_named(site):
    site.serve(TOKEN="canary-4711")
    number = start(site, "patient", "python: 'false'")

    assert site.outcome(number) == "error"
    assert "needs a Python with nightrun" in site.client.get(number).message


def test_without_an_image_programs_are_in_the_home_and_progress_needs_no_server(site_of):
    site = site_of("background", f'api_url = "http://127.0.0.1:{free_port()}"')
    (site.folder / "inner").mkdir()
    site.write(
        "own.py",
        """
        import os, nightrun
        @nightrun.program
        def where():
            nightrun.current().progress(0.5)
            return os.getcwd()
        """,
    )
    site.serve()
    plain = site.job("program: own:where\ncwd: inner", "plain")
    lent = site.job(f"program: own:where\npython: {os.path.realpath(sys.executable)}", "lent")

    assert site.client.wait(plain, timeout=15).result == str(site.folder / "inner")
    assert site.client.wait(lent, timeout=15).result == str(site.folder)


def test_a_release_that_cannot_read_the_step_says_so(tmp_path):
    (tmp_path / "step").write_text('{"novelty": 1}')

    assert main("9.0", str(tmp_path / "step"), str(tmp_path / "result")) == 1
    assert (
        "cannot read this step of nightrun 9.0" in read_report(1, (tmp_path / "result").read_bytes()).message
    )


def test_a_report_fits_a_small_limit():
    largest = json.encode("x" * 3966).decode()
    failure = Report(1, Reason.ERROR, "The program ended with return code 255.", 255, largest)
    data, is_whole = report_bytes(failure, 4096)
    assert is_whole
    assert len(data) <= 4096
    assert read_report(1, data) == failure
    failure.result = json.encode("x" * 3967).decode()
    assert "4,096 bytes" in read_report(1, report_bytes(failure, 4096)[0]).message

    data, is_whole = report_bytes(Report(1, Reason.ERROR, "€" * 4000, 1, dump="\x01" * 9000 + "end"), 4096)
    assert not is_whole
    assert len(data) <= 4096
    assert read_report(1, data).dump.endswith("end")
    for damaged in (b"{", b'{"reason": "killed"}', b'{"code": 9999999999}'):
        with pytest.raises(BadInput, match="cannot be read"):
            read_report(1, damaged)


def test_api_url_must_be_an_address(tmp_path):
    (tmp_path / "nightrun.toml").write_text('[engines.far]\nkind = "slurm"\napi_url = "batch"\n')
    with pytest.raises(BadInput, match="api_url must be an address"):
        read_settings(tmp_path / "nightrun.toml")


@pytest.fixture
def with_api(site_of):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    mail = f'[mail]\nhost = "127.0.0.1"\nport = {free_port()}\nfrom = "batch@example.com"'
    site = site_of("background", f'[web]\nport = {port}\nurl = "{url}"\n{mail}')
    variables = os.environ | site.place.variables | {"TOKEN": "canary-4711"}
    site.url, site.serve_web = url, lambda name: site.begin("serve", "--name", name, env=variables)
    return site


def test_current_works_over_http_also_after_another_instance_has_adopted_the_step(with_api):
    site = with_api
    first = site.serve_web("one")
    number = start(site, "parent")
    site.until_output(number, "waiting for gate")
    until(lambda: site.client.get(number).progress == 0.25)
    # A child that is being handed to the engine in the moment of the kill would be lost.
    until(lambda: all(each.ended for each in site.client.show(number).members))
    first.kill()
    first.wait()
    site.serve_web("two")
    until(lambda: site.client.get(number).instance == "two")
    site.open_gate()

    assert site.outcome(number) == "finished", site.client.why(number).text
    run = site.client.show(number)
    *read, detached = run.result
    assert read == ["child 1\n", 2, [True, False]]
    assert [each.result for each in run.members] == [["nightrun.worker.engine", True, str(run.date)]] * 2
    assert site.client.file(number, "raw.bin") == b"\xff\0"
    assert [(each.param, each.user) for each in site.client.events("DONE")] == [("today", run.user)]
    assert len(run.deliveries) == 1
    apart = site.client.wait(detached, timeout=30)
    assert apart.parent is None
    assert "no module 'far_programs'" in apart.message


def test_the_token_is_limited_to_its_step(with_api):
    site = with_api
    site.write("imported.py", "import sys\nopen('imported', 'a').write(sys.orig_argv[3] + '\\n')")
    site.apply("jobs: {chosen: {run: [ls], cwd: 'work/{{ event.param }}', start: {event: CHOOSE}}}")
    site.serve_web("one")
    other = site.client.submit(run=["true"])
    number = start(site, "refused", f"params: {{other: {other}}}")
    site.until_output(number, "waiting for gate")
    token = (site.folder / "token").read_text()

    def status(method, path, **content):
        headers = {"authorization": f"Bearer {token}"}
        return httpx.request(method, site.url + path, headers=headers, trust_env=False, **content).status_code

    assert status("GET", f"/api/v1/current/runs/{number}") == 200
    assert [status("GET", path) for path in (f"/api/v1/runs/{number}", "/metrics")] == [401, 401]
    assert status("POST", "/api/v1/current/pause") == 401
    assert status("POST", "/api/v1/current/attach", json={"file": "nightrun.toml", "name": "x"}) == 400
    assert status("POST", "/api/v1/current/progress", json={"fraction": 2, "text": None}) == 400
    with site.client._call.read() as tx:
        stored = str(tx.rows("SELECT * FROM engine_steps"))
    assert (token in stored, "canary-4711" in stored, digest_of(token) in stored) == (False, False, True)
    site.open_gate()

    causes = site.client.wait(number, timeout=30).result
    expected = (
        "'pause'",
        "'run'",
        "'parent'",
        "'after'",
        "'target'",
        "'parallel'",
        "choose a",
        "$KEY",
        "$KEY",
        "'key.txt' holds the secret $KEY",
    )
    assert [part for part, cause in zip(expected, causes, strict=True) if part not in cause] == []
    assert site.spool(number) == "***\nwaiting for gate\n"
    assert status("GET", f"/api/v1/current/runs/{number}") == 401
    site.client.wait("imported:anything", timeout=30)
    assert (site.folder / "imported").read_text() == "nightrun.worker.engine\n"
