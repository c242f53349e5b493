"""Put files where a job waits for them, and let the instances look."""

import os

LOAD = """jobs: {load: {start: %s, program: "work:ok", params: {value: "{{ event.path }}"}%s}}"""


def put(system, name, text="x", hours_old=0):
    path = system.folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    os.utime(path, (system.clock() - hours_old * 3600,) * 2)
    return path


def look(system, times=1, seconds=11):
    for _ in range(times):
        system.settle()
        for instance in system.instances:
            instance.watching.step()
        system.settle()
        system.clock.advance(seconds=seconds)


def loaded(system, job="load"):
    return [os.path.relpath(run.result, system.folder) for run in system.runs(job) if run.result]
