"""Drives a real Pool the way the dispatcher does, and keeps what comes back."""

import itertools
import textwrap
import time
from collections import defaultdict

import psutil
from msgspec import convert, json

from nightrun.instance.active_step import Timeout
from nightrun.instance.pool import Pool
from nightrun.model.job import Definition
from nightrun.model.messages import Assignment
from nightrun.model.run import Reason
from nightrun.rules.process_kinds import process_kind

HEADER = "import logging, os, signal, subprocess, sys, threading, time\nimport nightrun\n"
DUE = 1_800_000_000  # 2027-01-15 08:00 UTC


class Run:
    def __init__(self, number):
        self.id = number
        self.report = None
        self.output = defaultdict(bytearray)
        self.pulses = []

    @property
    def spool(self):
        return self.output["spool"].decode()

    @property
    def log(self):
        return self.output["log"].decode()

    @property
    def result(self):
        assert self.report.reason is None, (self.report, self.log)
        return self.report.result and json.decode(self.report.result)

    @property
    def failure(self):
        assert self.report.reason == "error", self.report
        return self.report.message


class Driver:
    def __init__(self, home, size=1, kill_grace=0.3, **options):
        self.home = home
        self.pool = Pool(home, kill_grace=kill_grace, **options)
        self.pool.resize(size)
        self._runs = {}
        self._numbers = itertools.count(1)

    def program(self, body, parameters="", before=""):
        """Write a module with one program, and give that program's name."""
        module = f"module{next(self._numbers)}"
        body = textwrap.indent(textwrap.dedent(body), "    ")
        source = f"{HEADER}{before}\n@nightrun.program\ndef main({parameters}):\n{body}\n"
        (self.home / f"{module}.py").write_text(source)
        return f"{module}:main"

    def start(
        self,
        *,
        given=None,
        step=0,
        event=None,
        shared=None,
        saved=True,
        of=None,
        user="ada",
        seconds=None,
        **job,
    ):
        run = Run(of.id if of else next(self._numbers))
        self._runs[run.id] = run
        fields = {"name": "job", "job": job, "zone": "Europe/Berlin", "saved": saved, **(shared or {})}
        definition = convert(fields, Definition)
        params, event = json.encode(given or {}).decode(), event and json.encode(event).decode()
        number = next(self._numbers)
        self.pool.start(
            Assignment(
                run.id, 1, step, number, json.encode(definition), params, user, "2027-01-15", DUE, event
            ),
            process_kind(definition, definition.job.all_steps[step], user, None),
            seconds and Timeout(DUE + seconds, seconds, Reason.TIMEOUT, "late"),
        )
        return run

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            polled = self.pool.poll(0.05)
            for chunk in polled.chunks:
                assert not self._runs[chunk.run].report
                self._runs[chunk.run].output[chunk.stream] += chunk.data
            for pulse in polled.pulses:
                assert not self._runs[pulse.run].report
                self._runs[pulse.run].pulses.append(pulse)
            for report in polled.reports:
                assert not self._runs[report.run].report
                self._runs[report.run].report = report

    def wait(self, run, release=True):
        self.until(lambda: run.report)
        if release:
            self.pool.release(run.id)
        return run

    def run(self, /, **job):
        return self.wait(self.start(**job))

    def call(self, body, **job):
        return self.run(program=self.program(body), **job)

    def pids(self, run, count):
        """The process IDs that a run prints, one a line."""
        self.until(lambda: run.spool.count("\n") >= count)
        return [int(line) for line in run.spool.splitlines()[:count]]


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
