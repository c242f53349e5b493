"""How often a client or a turn waits for PostgreSQL."""

import pytest
from round_trips import RoundTrips

pytestmark = pytest.mark.databases("postgres")


@pytest.fixture
def trips(monkeypatch):
    return RoundTrips(monkeypatch)


def of_handovers(system, trips, number):
    """The round trips of each turn in which one step ended and another began, until the run has ended."""
    dispatcher, counted, before = system.instances[0].dispatcher, [], {}
    while not system.client.get(number).ended:
        count = trips.of(dispatcher.turn)
        claims = {run: held.claim for run, held in dispatcher._backlog.held.items()}
        if before and claims and claims != before:
            counted.append(count)
        before = claims
    return counted


def test_a_plain_submit_takes_one(system, trips, monkeypatch):
    monkeypatch.setattr("nightrun.store.postgres.transaction._CLOCK_SECONDS", 3600)
    system.client.submit("work:ok")
    assert trips.of(lambda: system.client.submit("work:ok")) == 1


# Each of these takes the lowest count, because a turn may also renew the lease.


def test_an_idle_instance_starts_a_run_in_two(system, trips):
    dispatcher, counted = system.start().dispatcher, []
    for _ in range(2):
        system.settle()
        system.client.submit("work:ok")
        while not dispatcher.active:
            count = trips.of(dispatcher.turn)
        counted.append(count)
    assert min(counted) == 2


@pytest.mark.parametrize("options", [{}, {"retry": 2}])
def test_a_run_with_output_gives_way_to_the_next_in_two(system, trips, options):
    system.start(work_processes=1)
    numbers = [system.client.submit(run=["echo", "done"], **options) for _ in range(4)]
    assert min(of_handovers(system, trips, numbers[-1])) == 2


def test_a_step_gives_way_to_the_next_in_four(system, trips):
    system.apply("jobs: {long: {steps: [{run: echo 1}, {run: echo 2}, {run: echo 3}, {run: echo 4}]}}")
    system.start()
    assert min(of_handovers(system, trips, system.client.start("long"))) == 4


def test_a_hop_with_after_takes_three(system, trips):
    number = system.client.submit("work:ok")
    for _ in range(4):
        number = system.client.submit("work:ok", after=number)
    system.start()
    assert min(of_handovers(system, trips, number)) == 3


def test_a_hop_in_a_chain_takes_four(system, trips):
    later = "".join(f"m{n}: {{run: echo {n}, start: {{after: m{n - 1}}}}}, " for n in range(1, 6))
    system.apply(f"jobs: {{hops: {{members: {{{later} m0: {{run: echo 0}}}}}}}}")
    system.start()
    chain = system.client.start("hops")
    system.until(lambda: system.instances[0].dispatcher.active)
    system.instances[
        0
    ].dispatcher._database._definitions.clear()  # as in an instance that did not start the chain
    assert min(of_handovers(system, trips, chain)) == 4
