"""An instance and its successor, turned by hand so that a step ends at the worst moment."""

import pytest

from nightrun.instance.serve import Instance


@pytest.mark.parametrize("ends", ["before the stop", "after the stop"])
def test_a_run_between_two_steps_is_not_lost_with_a_successor_that_stops(system, ends):
    system.apply('jobs: {job: {steps: [{program: "work:block"}, {program: "work:ok"}]}}')
    old, number = system.start(), system.client.start("job")
    old.turn_until(lambda: old.dispatcher.active)

    def end_first_step():
        system.write("gate", "")
        old.turn_until(lambda: not old.dispatcher.active)

    clocks = {"clock": system.clock, "monotonic": system.clock.monotonic}
    with Instance(system.home, "one", replaces=old.member.record.token, **clocks) as new:
        new.dispatcher.turn()
        old.dispatcher.reread()
        old.turn_until(lambda: old.member.is_replaced)
        if ends == "before the stop":
            end_first_step()
        new.stop()
        new.turn_until(lambda: False)
        if ends == "after the stop":
            end_first_step()
    assert system.statuses([number]) == ["finished"]


def test_an_instance_is_stopping_from_the_moment_that_it_loses_its_name(system):
    def states():
        return {each.name: each.state for each in system.client.status().instances}

    old = system.start()
    clocks = {"clock": system.clock, "monotonic": system.clock.monotonic}
    with Instance(system.home, "one", replaces=old.member.record.token, **clocks):
        assert states() == {"one": "running", "one~1": "stopping"}
    old.dispatcher.reread()
    old.dispatcher.turn()
    assert states() == {"one": "running"}
