"""A system that follows another over HTTP, each with a clock of its own."""

import socket

import pytest
from harness import System
from msgspec import structs
from web_server import token_for

from nightrun import BadInput, NotFound, Refused, Unavailable
from nightrun.delivery import incidents
from nightrun.home import find_home
from nightrun.instance.duties import follows
from nightrun.instance.duties.watching import DORMANT
from nightrun.model.follows.messages import EventWait
from nightrun.model.follows.workstation import Workstation

sqlite_only = pytest.mark.databases("sqlite")


class Pair:
    def __init__(self, here, there):
        self.here, self.there = here, there
        self._settings = (here.folder / "nightrun.toml").read_text()

    def connect(self, options="", *, url=None, token=None):
        """Start an instance that knows the other system as ERP."""
        here, web = self.here, self.there.web
        here.stop()
        here.write("erp.token", token or web.token)
        table = (
            f'[workstations.ERP]\nurl = "{url or web.url}"\ntoken = {{from_file = "erp.token"}}\n{options}'
        )
        here.write("nightrun.toml", self._settings + table)
        here.home.settings = find_home(here.folder).settings
        here.start()

    def follow(self, options="-evtid GO", name="load", more=""):
        start = f"""{{follows: 'ERP::"{options}"', {more}}}"""
        value = '{value: "{{ event.param }}"}'
        self.here.apply(f'jobs:\n  {name}: {{start: {start}, program: "work:ok", params: {value}}}')
        self.wait(seconds=1)

    def raise_there(self, *params):
        for param in params:
            self.there.client.raise_event("GO", param)
            self.wait(seconds=1)

    def wait(self, **duration):
        self.here.clock.advance(**duration)
        self.there.clock.advance(**duration)

    def look(self):
        for _ in range(2):
            for instance in self.here.instances:
                instance.watching.step()
        self.here.settle()

    def results(self, name="load"):
        self.look()
        return [run.result for run in self.here.runs(name) if run.status == "finished"]

    def states(self):
        self.look()
        return [each.state for each in self.there.client.events("GO")][::-1]


@pytest.fixture
def pair(system, tmp_path, monkeypatch):
    monkeypatch.setattr(follows, "_POLL", 0)
    monkeypatch.setattr(follows, "_INTERVAL", 0)
    made = Pair(system, System(tmp_path / "erp"))
    yield made
    made.there.close()


def test_two_waiters_resolve_though_one_commits(pair):
    """In the original, the second one's commit leaves the first waiting for ever."""
    pair.connect("xbpversion = 3")
    pair.follow(name="first")
    pair.here.client.hold("first")
    pair.raise_there("a")
    pair.follow("-evtid GO -commit", name="second")
    assert (pair.results("second"), pair.states()) == (["a"], ["committed"])
    pair.here.client.release("first")
    pair.wait(seconds=1)
    pair.follow(name="third")
    assert (pair.results("first"), pair.results("third")) == (["a"], [])


@sqlite_only
def test_commit_dependency_commits_once_the_wait_is_resolved(pair):
    pair.connect('commit_dependency = "on"')
    pair.follow()
    pair.here.client.hold("load")
    pair.raise_there("a")
    assert pair.states() == ["new"]
    pair.here.client.release("load")
    assert (pair.results(), pair.states()) == (["a"], ["committed"])


@sqlite_only
def test_a_token_that_may_not_commit_still_follows_and_the_commit_is_made_up(pair):
    pair.connect(token=token_for(pair.there.database, "watcher", "viewer"))
    pair.follow("-evtid GO -commit")
    pair.raise_there("a")
    assert pair.results() == ["a"]
    pair.raise_there("b")
    with pytest.raises(Unavailable, match="needs the role operator"):
        pair.look()
    pair.here.settle()
    assert pair.here.outcomes("load") == ["finished", "finished", "released"]
    pair.here.write("erp.token", pair.there.web.token)
    assert pair.states() == ["committed", "committed"]


@sqlite_only
@pytest.mark.parametrize("hours", [-5, 5])
def test_a_wait_begins_at_its_apply_even_if_the_other_side_is_down_and_its_clock_wrong(pair, hours):
    pair.there.clock.advance(hours=hours)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        pair.connect(url=f"http://127.0.0.1:{closed.getsockname()[1]}")
        pair.raise_there("before")
        pair.follow()
        with pytest.raises(Unavailable):
            pair.look()
    why = pair.here.client.why("load")
    assert [(each.cause, each.subject) for each in why.causes] == [("unreachable", "ERP")]
    assert "ERP has been out of reach since 2027-03-01 12:00:02" in why.text
    assert "Cannot reach http://127.0.0.1" in why.text
    pair.raise_there("meanwhile")
    pair.wait(days=1)
    pair.connect()
    assert pair.results() == ["meanwhile"]
    done, waiting = pair.here.runs("load")
    assert done.due.isoformat() == "2027-03-01T12:00:02+00:00"
    assert [each.cause for each in pair.here.client.why(waiting.id).causes] == ["event"]


@sqlite_only
def test_why_tells_of_an_instance_that_does_not_know_the_workstation(pair):
    pair.connect()
    pair.follow()
    pair.here.stop()
    pair.here.start(workstations={})
    pair.look()
    assert "Instance 'one' had no such workstation" in pair.here.client.why("load").text


@sqlite_only
def test_the_token_shows_nowhere(pair, monkeypatch):
    def repeat_it(*_, **__):
        raise BadInput(f"I do not like {pair.there.web.token}")

    monkeypatch.setattr("nightrun.store.triggers.events.times", repeat_it)
    pair.connect()
    pair.follow()
    with pytest.raises(Unavailable, match=r"I do not like \*\*\*"):
        pair.look()
    assert "I do not like ***" in pair.here.client.why("load").text
    number = pair.here.client.submit(run=["cat", "erp.token"])
    pair.here.settle()
    assert pair.here.client.spool(number) == b"***"


def test_an_answer_that_another_instance_has_brought_is_not_brought_again(pair, monkeypatch):
    pair.connect()
    pair.follow()
    pair.look()
    second = pair.here.start("two")
    pair.raise_there("a", "b")
    ask = follows.Following._ask

    def overtaken(*arguments):
        monkeypatch.setattr(follows.Following, "_ask", ask)
        second.watching.step()
        ask(*arguments)

    monkeypatch.setattr(follows.Following, "_ask", overtaken)
    assert pair.results() == ["a", "b"]


@sqlite_only
def test_adding_commit_to_a_job_repeats_no_raise(pair):
    pair.connect("xbpversion = 3")
    pair.raise_there("a")
    pair.follow()
    assert pair.results() == ["a"]
    pair.follow(" -commit  -evtid GO")
    pair.raise_there("b")
    assert (pair.results(), pair.states()) == (["a", "b"], ["new", "committed"])


@sqlite_only
@pytest.mark.parametrize("later", [["d"], ["d", "e", "f"]])
def test_a_restored_workstation_repeats_nothing_and_loses_nothing(pair, tmp_path, later):
    pair.connect("xbpversion = 3")
    pair.follow()
    pair.raise_there("a")
    pair.there.client.backup(tmp_path / "backup")
    pair.raise_there("b", "c")
    assert pair.results() == ["a", "b", "c"]
    pair.there.close()
    pair.there = System(tmp_path / "restored")
    pair.there.clock.now = pair.here.clock.now
    pair.there.client.restore(tmp_path / "backup")
    pair.raise_there(*later)
    pair.connect("xbpversion = 3")
    assert pair.results() == ["a", "b", "c", *later]


@sqlite_only
def test_a_backlog_comes_in_pages_and_in_order(pair, monkeypatch):
    monkeypatch.setattr("nightrun.operations.events.followers._PER_WAIT", 2)
    pair.connect()
    pair.follow()
    pair.raise_there(*"abcde")
    pair.there.client.raise_event("OTHER")
    pair.look()
    assert pair.results() == [*"abcde"]


@sqlite_only
def test_beside_a_time_a_stale_raise_releases_nothing(pair):
    pair.connect()
    pair.follow(more='time: "20:00", since: 2h')
    pair.raise_there("stale")
    pair.wait(hours=8)
    assert pair.results() == []
    pair.raise_there("fresh")
    assert pair.results() == ["fresh"]


@sqlite_only
def test_a_member_follows_the_end_of_a_job_there(pair):
    pair.connect()
    start = """{follows: 'ERP::"-evtid END_OF_JOB -evtpar billing -commit"'}"""
    pair.here.apply(f'jobs:\n  close: {{members: {{load: {{start: {start}, program: "work:ok"}}}}}}')
    chain = pair.here.client.start("close")
    pair.look()
    assert pair.here.members(chain) == {"load": "released"}
    pair.there.apply("jobs: {billing: {run: 'true'}}")
    pair.there.client.start("billing")
    pair.there.start()
    pair.there.settle()
    pair.look()
    assert pair.here.statuses([chain]) == ["finished"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('ERP]\ntoken = "hush"', "needs a 'url'"),
        ('ERP]\nurl = "https://erp"', "needs a 'token'"),
        ('ERP]\nurl = "https://me:hush@erp"\ntoken = "hush"', "without a user"),
        ('ERP]\nurl = "http://erp"\ntoken = "hush"', "in the clear"),
        ('ERP]\nurl = "https://erp"\ntoken = {}', "exactly one of"),
        ('ERP]\nurl = "https://erp"\ntoken = ["hush"]', "token"),
        ('LOCAL]\ntoken = "hush"', "takes no 'token'"),
        ("LOCAL]\nxbpversion = 4", "xbpversion"),
        ("LOCAL]\nnr = 100", "from .00. to .99."),
        ("LOCAL]\ncommit = true", "unknown key 'commit'"),
    ],
)
def test_wrong_settings(tmp_path, table, cause):
    (tmp_path / "nightrun.toml").write_text(f"[workstations.{table}\n")
    with pytest.raises(BadInput, match=rf"nightrun.toml:\d: .*{cause}") as raised:
        find_home(tmp_path)
    assert "hush" not in str(raised.value).removeprefix(str(tmp_path))


def stay_away(pair, *params):
    pair.here.stop()
    pair.raise_there(*params)
    pair.wait(days=40)
    pair.there.client.raise_event("NEWEST")


@sqlite_only
def test_reorganising_keeps_what_a_follower_that_is_away_has_yet_to_fetch(pair):
    pair.connect(token=token_for(pair.there.database, "watcher", "viewer"))
    pair.follow()
    pair.raise_there("a")
    assert pair.results() == ["a"]
    pair.wait(minutes=10)
    pair.look()
    stay_away(pair, "b", "c")
    there = pair.there.client
    assert there.reorganise_events() == 1
    assert [(each.user, each.events) for each in there.followers()] == [("watcher", ["GO"])]
    assert "has been silent for 40 days" in str(there.doctor())
    pair.here.start()
    assert pair.results() == ["a", "b", "c"]
    assert "missed" not in pair.here.client.why(pair.here.runs("load")[-1].id).text
    pair.here.client.remove_job("load")
    pair.look()
    assert (there.followers(), there.reorganise_events()) == ([], 2)


def test_a_follower_that_was_forgotten_tells_once_of_the_raises_that_it_has_lost(pair, caplog):
    pair.connect('[contacts]\nops = ["https://127.0.0.1:1/"]\n[alerts]\ndefault = ["ops"]')
    pair.follow("-evtid GO -evtpar a", name="spared")
    pair.follow()
    pair.raise_there("a")
    assert pair.results() == ["a"]
    stay_away(pair, "b")
    here, there = pair.here, pair.there.client
    there.forget_follower(there.followers()[0].name)
    assert there.reorganise_events() == 2
    pair.raise_there("c")
    here.start()
    assert pair.results() == ["a", "c"]
    assert caplog.text.count("has missed raises") == 1
    assert [each.user for each in here.client.audit(action="gap")] == ["nightrun"]
    told = [
        job for job in ("load", "spared") if "missed raises" in here.client.why(here.runs(job)[-1].id).text
    ]
    assert told == ["load"]
    pair.wait(seconds=5)
    incidents.route(here.database, here.home.settings)
    assert "load has missed raises of workstation ERP" in str(here.client.deliveries())


def test_followers_are_limited_and_can_be_forgotten(system):
    client, waits = system.client, [EventWait(name="GO", since=0)]
    for number in (*range(20), 0):
        client.keep_events(f"far{number}", waits)
    with pytest.raises(Refused, match="20 followers already"):
        client.keep_events("more", waits)
    with pytest.raises(BadInput, match="name has up to"):
        client.keep_events("a b", waits)
    with pytest.raises(NotFound, match="no follower 'more'"):
        client.forget_follower("more")
    for name in ("GO", "OTHER", "OTHER", "NEWEST"):
        client.raise_event(name)
    system.clock.advance(days=40)
    assert client.reorganise_events() == 2
    for each in client.followers():
        client.forget_follower(each.name)
    assert client.reorganise_events() == 1
    (news,) = client.followed_events(waits)
    assert (news.gap, news.events) == (True, [])
    assert client.followed_events([EventWait(name="GO", since=0, position=news.position)]) == []


@sqlite_only
@pytest.mark.parametrize(
    "start", ["file: in", """follows: 'LOCAL::"-evtid GO"'""", """follows: 'ERP::"-evtid GO"'"""]
)
def test_the_watchers_are_dormant_until_a_job_needs_them(pair, start):
    pair.connect()
    (instance,) = pair.here.instances
    duties = [
        each
        for each in instance.watching._duties
        if each.name.startswith(("Following th", "Following ERP", "Commit", "Watching fi"))
    ]
    pair.here.settle()
    assert [duty.look() for duty in duties] == [DORMANT] * 4
    roused = []
    instance.dispatcher.on_revision = lambda: roused.append(True)
    pair.here.apply(f"jobs: {{load: {{start: {{{start}}}, run: 'true'}}}}")
    while not roused:
        instance.dispatcher.turn()
    assert [duty.look() for duty in duties] != [DORMANT] * 4


@sqlite_only
def test_a_raise_that_is_brought_wakes_the_dispatcher(system):
    system.apply("""jobs: {load: {start: {follows: 'LOCAL::"-evtid GO"'}, run: 'true'}}""")
    system.client.raise_event("GO")
    woken = []
    (duty,) = follows.Following(system.database, system.home, "one", lambda: woken.append(True)).duties()
    for _ in range(4):
        duty.look()
    assert woken == [True]


@sqlite_only
@pytest.mark.parametrize(
    "job",
    [
        '{start: START, run: ["{{ event.param }}"]}',
        '{start: START, params: {x: "{{ event.param }}"}, run: [sh, -c, "{{ params.x }}"]}',
        '{start: START, members: {m: {run: [ls, "--{{ event.param }}"]}}}',
        '{members: {m: {start: START, run: ls, env: {LD_PRELOAD: "{{ event.param }}"}}}}',
    ],
)
def test_a_parameter_from_another_system_chooses_no_command(pair, job):
    def apply(options):
        pair.here.apply("jobs:\n  a: " + job.replace("START", f"""{{follows: 'ERP::"{options}"'}}"""))

    pair.here.home.settings = structs.replace(
        pair.here.home.settings, workstations={"ERP": Workstation(url="https://erp", token="hush")}
    )
    with pytest.raises(BadInput, match=r"jobs.yaml:2: .*on ERP could choose a command"):
        apply("-evtid GO")
    apply("-evtid GO -evtpar ls")
