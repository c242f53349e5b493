"""Which child `why` names as the beginning of a failure."""

import pytest

PARENT = """
import os, time
import nightrun

@nightrun.program
def main(own: bool, waits: bool):
    run = nightrun.current()
    run.submit("work:fail")
    while waits and not os.path.exists("gate"):
        time.sleep(0.005)
    if own:
        raise ValueError("its own")

@nightrun.program
def part(value: nightrun.Selection[int]):
    assert 2 not in value
"""


def beginning(system, number):
    """With every message reworded, since none may matter."""
    with system.database.transaction("write") as tx:
        tx.write("UPDATE runs SET message = 'Something else.' WHERE reason IS NOT NULL")
    details = system.client.why(number).causes[0].details
    return [int(line.split()[4]) for line in details if line.startswith("It began with run")]


@pytest.mark.parametrize(("own", "waits"), [(False, False), (True, False), (True, True)])
def test_a_program_s_child_is_blamed_unless_the_program_failed_by_itself(system, own, waits):
    system.write("parent.py", PARENT)
    system.start()
    number = system.client.submit("parent:main", {"own": own, "waits": waits})
    system.until(lambda: system.outcomes("work:fail") == ["error"])
    system.open_gate()
    assert system.statuses([number]) == ["error"]
    assert beginning(system, number) == ([] if own else [system.runs("work:fail")[0].id])


@pytest.mark.databases("sqlite")
def test_the_blame_leads_through_a_chain_to_the_sub_job_of_the_last_attempt(system):
    system.write("parent.py", PARENT)
    system.write("values.csv", "value\n1\n2\n")
    system.apply("""
        jobs:
          close:
            members:
              split:
                program: parent:part
                retry: {times: 1}
                parallel: {at_once: 2, split: value, worklist: {csv: values.csv}}
    """)
    system.start()
    number = system.client.start("close")
    system.until(lambda: system.statuses([number]) == ["error"])
    failed = [run.id for run in system.runs("close/split/*") if run.reason]
    assert len(failed) == 2
    assert beginning(system, number) == failed[1:]
