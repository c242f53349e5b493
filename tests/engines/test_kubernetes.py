"""The Kubernetes engine on a real cluster, under the example's Role."""

import time
from contextlib import ExitStack

import pytest
from engines.places.kubernetes import example_role, new_account, real_cluster
from images import BUSYBOX
from served import until

from nightrun.engines import End, Launch, Setup, Stuck
from nightrun.engines.kubernetes import Kubernetes
from nightrun.engines.kubernetes.engine import RIGHTS
from nightrun.model.errors import BadInput, Refused, Unavailable

GAP = b"nightrun: Output may be missing here"


class Step:
    def __init__(self):
        self.cursor, self.spool, self.log, self.state, self.end = "", b"", b"", None, None

    @property
    def waiting(self):
        return (self.state and self.state.waiting) or ""


class Driver:
    """Calls an engine as an instance does, through a relay that a test may cut."""

    def __init__(self, cluster, folder, stack):
        self.cluster, self._folder, self._stack = cluster, folder, stack
        self.namespace, token = new_account(cluster)
        self.relay = stack.enter_context(cluster.relay())
        cluster.write_kubeconfig(folder / "kubeconfig", self.relay.port, {"token": token}, self.namespace)
        self.pods = f"/api/v1/namespaces/{self.namespace}/pods"
        self.steps, self.faults = {}, []
        self.engine = self.new_engine()

    def new_engine(self, **more):
        settings = {"kubeconfig": "kubeconfig", "pod_spec": self.cluster.pod_spec | more}
        engine = Kubernetes(Setup("far", settings, self._folder, 1))
        self._stack.callback(engine.close)
        return engine

    def start(self, name, script="true", engine=None, **keys):
        launch = Launch(
            **{"name": name, "job": "a/b", "run": 1, "argv": ["sh", "-c", script], "image": BUSYBOX} | keys
        )
        (engine or self.engine).start(launch)
        return self.steps.setdefault(name, Step())

    def until(self, condition):
        until(lambda: self._follow() or condition(), 45)

    def until_ended(self):
        self.until(lambda: all(step.end for step in self.steps.values()))

    def pod(self, name):
        return self.cluster.api.get(f"{self.pods}/{name}").json()

    def _follow(self):
        time.sleep(0.02)
        try:
            states = self.engine.follow(
                {name: each.cursor for name, each in self.steps.items() if not each.end}
            )
        except Unavailable as error:
            self.faults.append(str(error))
            return
        for name, state in states.items():
            assert len(state.spool) + len(state.log) < 3 * 2**20
            step = self.steps[name]
            step.spool += state.spool
            step.log += state.log
            step.state, step.cursor, step.end = state, state.cursor or step.cursor, state.end


@pytest.fixture
def far(request, tmp_path):
    with ExitStack() as stack:
        driver = Driver(real_cluster(request), tmp_path, stack)
        yield driver
        driver.cluster.api.delete(driver.pods)


def test_output_and_results_come_whole(far):
    long = "head -c 40000 /dev/zero | tr '\\0'"
    apart = far.start(
        "apart",
        f"sleep 60 & {long} o; {long} e >&2; echo x >&2; printf '\\n\\n\\377\\0. \\nend'; printf '\\\\n+' >&2; exit 3",
        needs_spool=True,
    )
    large = far.start("large", "yes $(printf %999s | tr ' ' y) | head -n 5000; printf end")
    fed = far.start(
        "fed",
        'cat; pwd; echo "$A|$B"; ls /var/run/secrets 2>/dev/null; printf %4095s >/nightrun/result',
        files={"in put": b"fed\n"},
        stdin="/nightrun/files/in put",
        cwd="bin",
        env={"A": "$(B) $$\n"},
        secrets={"B": "$(A)\n'"},
    )
    cut = far.start("cut", "printf %9000s 1 >/nightrun/result")
    sidecars = [{"name": f"other{i}", "image": BUSYBOX} for i in range(3)]
    crowded = far.start(
        "crowded", "printf %4000s 1 >/nightrun/result", far.new_engine(containers=sidecars, volumes=[])
    )
    far.until_ended()

    assert apart.spool == b"o" * 40000 + b"\n\n\xff\0. \nend"
    assert (apart.log, apart.end) == (b"e" * 40000 + b"x\n\\n+", End(3))
    assert (large.spool, large.log) == (b"", (b"y" * 999 + b"\n") * 5000 + b"end")
    assert (fed.spool, fed.log, fed.end) == (b"fed\n/bin\n$(B) $$\n|$(A)\n'\n", b"", End(0, b" " * 4095))
    assert len(cut.end.result) > far.engine.result_bytes
    assert (crowded.end.reason, crowded.end.result) == ("error", b"")
    assert "3,071 bytes" in crowded.end.message


def test_causes_are_those_of_kubernetes(far):
    volumes = [*far.cluster.pod_spec["volumes"], {"name": "data", "configMap": {"name": "absent"}}]
    mounting = [{"name": "step", "volumeMounts": [{"name": "data", "mountPath": "/data"}]}]
    no_volume = far.start("no-volume", engine=far.new_engine(volumes=volumes, containers=mounting))
    never_pulls = far.new_engine(containers=[{"name": "step", "imagePullPolicy": "Never"}])
    no_image = far.start("no-image", engine=never_pulls, image="localhost/absent:1")
    no_node = far.start("no-node", cpus=1000)
    queued = far.start("queued", engine=far.new_engine(schedulingGates=[{"name": "example.com/queue"}]))
    hungry = far.start("hungry", "sleep 0.3; tail /dev/zero", memory=32 * 2**20, needs_spool=True)
    most = int(far.cluster.api.get("/api/v1/nodes/node").json()["status"]["allocatable"]["cpu"]) * 0.6
    evicted = far.start("evicted", "echo begun; sleep 60", cpus=most)
    deleted = far.start("deleted", "echo begun; sleep 60")
    far.until(lambda: evicted.log and deleted.log)
    behind = far.start("behind", cpus=most)
    far.until(lambda: "Insufficient cpu" in behind.waiting)
    assert not behind.state.stuck
    far.cluster.create(
        f"{far.pods}/evicted/eviction",
        {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "evicted"}},
    )
    far.cluster.api.delete(f"{far.pods}/deleted")
    far.until(lambda: "FailedMount" in no_volume.waiting and "ErrImageNeverPull" in no_image.waiting)

    assert '"absent" not found' in no_volume.waiting
    assert "cannot be placed" in no_node.waiting
    assert "Insufficient cpu" in no_node.waiting
    assert "example.com/queue" in queued.waiting
    assert [each.state.stuck for each in (no_volume, no_image, no_node, queued)] == [True, True, True, False]
    far.engine.stop(["no-volume", "no-image", "no-node", "queued"])
    far.until_ended()
    assert (hungry.end.reason, hungry.end.return_code) == ("error", 137)
    assert "OOMKilled" in hungry.end.message
    assert (evicted.end.reason, deleted.end.reason) == ("lost", "lost")
    assert behind.end == End(0)
    assert "evicted" in evicted.end.message
    assert "deleted" in deleted.end.message


def test_a_step_is_ended_without_an_instance_and_even_if_it_ignores_the_signal(far):
    timed = far.start("timed", "trap 'echo bye; exit 0' TERM; sleep 60 & wait", timeout=4, needs_spool=True)
    deaf = far.start("deaf", "trap '' TERM; echo begun; sleep 60", needs_spool=True)
    plain = far.start("plain", "echo begun; exec sleep 60")
    far.until(lambda: deaf.spool and plain.log)
    far.engine.stop(["deaf", "plain"])
    far.engine.close()
    until(lambda: far.pod("timed")["status"]["phase"] == "Failed")
    far.engine = far.new_engine()
    far.until_ended()
    assert (timed.end.reason, timed.spool, timed.log) == ("timeout", b"bye\n", b"")
    assert (deaf.end.return_code, plain.end.return_code) == (137, 143)


def test_an_api_that_is_away_delays_work_and_loses_none(far):
    script = "for i in $(seq $A); do echo $i; echo $i >&2; sleep 0.03; done"
    with far.relay.cut(), pytest.raises(Refused, match="Cannot reach Kubernetes"):
        far.start("counting", script, needs_spool=True, secrets={"A": "b"})
    for count in ("7", "100"):  # as if the first answer had been lost
        counting = far.start("counting", script, needs_spool=True, secrets={"A": count})
    far.until(lambda: counting.spool)
    with far.relay.cut():
        far.until(lambda: far.faults)
    far.until_ended()
    expected = "".join(f"{i}\n" for i in range(1, 101)).encode()
    assert (counting.spool, counting.log, counting.end) == (expected, expected, End(0))

    far.engine.remove(["counting", "never-started"])
    until(lambda: not far.cluster.listed(far.namespace) + far.cluster.listed(far.namespace, "secrets"))
    state = until(lambda: far.engine.follow({"never-started": ""}))["never-started"]
    assert state.end.reason == "lost"


def test_a_pod_is_not_lost_because_the_kubeconfig_was_switched(far, tmp_path):
    steps = [far.start(name, "echo one; sleep 2; echo two", needs_spool=True) for name in ("kept", "killed")]
    far.until(lambda: all(each.spool for each in steps))
    far.engine.close()
    before, (other, token) = (tmp_path / "kubeconfig").read_text(), new_account(far.cluster)
    far.cluster.write_kubeconfig(tmp_path / "kubeconfig", far.relay.port, {"token": token}, other)
    far.engine, (kept, killed) = far.new_engine(), steps
    far.until(lambda: kept.waiting or kept.end)
    assert f"was seen in the namespace '{far.namespace}'" in kept.waiting
    assert f"looks in the namespace '{other}'" in kept.waiting
    far.engine.stop(["killed"])
    far.until(lambda: killed.end)
    far.engine.close()
    (tmp_path / "kubeconfig").write_text(before)
    far.engine = far.new_engine()
    far.until_ended()
    assert (kept.spool, kept.log, kept.end) == (b"one\ntwo\n", b"", End(0))


def test_output_that_is_gone_is_marked(far):
    steps = [
        far.start(name, "echo one; sleep 2; echo two", needs_spool=True) for name in ("rotated", "removed")
    ]
    far.until(lambda: all(each.spool for each in steps))
    far.engine.close()
    until(lambda: all(far.pod(name)["status"]["phase"] == "Succeeded" for name in far.steps))
    far.cluster.api.delete(f"{far.pods}/removed")
    (log,) = far.cluster.files.glob(f"var/log/pods/{far.namespace}_rotated_*/step/0.log")
    log.write_bytes(log.read_bytes().splitlines(keepends=True)[-1])
    far.engine, (rotated, removed) = far.new_engine(), steps
    far.until_ended()
    assert (rotated.spool, rotated.log.count(GAP), rotated.end) == (b"one\ntwo\n", 1, End(0))
    assert (removed.spool, removed.log.count(GAP), removed.end.reason) == (b"one\n", 1, "lost")


def test_many_steps_are_followed_without_a_request_for_each(far):
    far.engine = far.new_engine(schedulerName="absent")
    for number in range(120):  # more than two requests can delete
        far.start(f"step-{number}")
    far.until(lambda: all(each.waiting == "Its pod waits for a node." for each in far.steps.values()))
    sent = far.relay.sent_bytes
    far.until(lambda: True)
    assert far.relay.sent_bytes == sent
    far.engine.remove(list(far.steps))
    assert far.cluster.listed(far.namespace) == []


def test_an_idle_instance_forgets_the_pods_of_others(far, monkeypatch):
    monkeypatch.setattr("nightrun.engines.kubernetes.watch._WATCH_SECONDS", 1)
    far.engine.follow({})
    other = far.new_engine()
    far.start("foreign", engine=other)
    until(lambda: far.engine._pods._seen)
    other.remove(["foreign"])
    until(lambda: not far.engine._pods._seen)


def test_a_full_quota_delays_a_step_and_a_wrong_pod_fails_it(far):
    quotas = f"/api/v1/namespaces/{far.namespace}/resourcequotas"
    hard = {"pods": "1", "memory": "1Gi"}
    quota = far.cluster.create(quotas, {"metadata": {"name": "few"}, "spec": {"hard": hard}})
    quota["status"] = {"hard": hard, "used": dict.fromkeys(hard, "0")}  # the controller manager's part
    far.cluster.api.put(f"{quotas}/few/status", json=quota).raise_for_status()
    for _ in range(2):
        far.start("first", memory=600 * 2**20)
    with pytest.raises(Refused, match="exceeded quota: few") as full:
        far.start("second", memory=2**29)
    assert not isinstance(full.value, Stuck)
    with pytest.raises(Stuck, match="exceeded quota: few"):
        far.start("second", memory=1025 * 2**20)
    with pytest.raises(BadInput, match="needs an image"):
        far.start("third", image=None)
    with pytest.raises(BadInput, match="takes 1 MiB"):
        far.start("third", files={"script": bytes(2**20 + 1)})
    with pytest.raises(BadInput, match="nodeSelecter"):
        far.start("third", engine=far.new_engine(nodeSelecter={}))


def test_check_names_each_right_that_is_lacking(far, tmp_path):
    assert {rule["resources"][0]: rule["verbs"] for rule in example_role()["rules"]} == RIGHTS
    far.engine.check()
    assert far.cluster.listed(far.namespace) == []
    with pytest.raises(BadInput, match="nodeSelecter"):
        far.new_engine(nodeSelecter={}).check()

    namespace, token = new_account(far.cluster, example_role()["rules"][:2])
    far.cluster.write_kubeconfig(tmp_path / "kubeconfig", far.relay.port, {"token": token}, namespace)
    with pytest.raises(Refused, match="let nightrun create secrets, deletecollection secrets, list events"):
        far.new_engine().check()
