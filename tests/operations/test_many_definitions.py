"""Among many modes, variants or users, an operation does not go through all of them once for each."""

from unittest import mock

import pytest

from nightrun.operations.definitions import details
from nightrun.store.administration import users
from nightrun.store.work import definitions, runs
from nightrun.timing import timetable

MANY = 50


def counted(module, name):
    return mock.patch.object(module, name, wraps=getattr(module, name))


@pytest.mark.databases("sqlite")
def test_a_day_of_the_timetable_is_worked_out_once_for_all_modes(system):
    modes = ", ".join(f'm{minute}: {{from: "03:{minute:02}"}}' for minute in range(MANY))
    system.apply(f'modes: {{{modes}, far: {{from: "04:00", dates: [2037-01-01]}}}}')
    with counted(timetable, "to_instant") as to_instant:
        starts = {each.name: each.next_start for each in system.client.switch_mode("m1").modes}
    assert f"{starts['m7']:%F %R}, {starts['far']:%F %R}" == "2027-03-02 03:07, 2037-01-01 04:00"
    assert to_instant.call_count < 10 * MANY  # some days around today


@pytest.mark.databases("sqlite")
def test_the_jobs_are_read_once_for_all_variants_of_a_program(system):
    variants = ", ".join(f"v{number}: {{value: a}}" for number in range(MANY))
    jobs = ", ".join(f"j{number}: {{program: 'work:ok', variant: v{number // 2}}}" for number in range(MANY))
    system.apply(f"variants: {{'work:ok': {{{variants}}}}}\njobs: {{{jobs}}}")
    with counted(details, "with_members") as with_members:
        used_by = {each.name: each.used_by for each in system.client.program_show("work:ok").variants}
    assert (used_by["v1"], used_by[f"v{MANY - 1}"]) == (["j2", "j3"], [])
    assert with_members.call_count == MANY


@pytest.mark.databases("sqlite")
def test_a_definition_is_found_although_another_thread_has_just_fetched_it(system, monkeypatch):
    class FilledAfterTheLook(dict):
        def get(self, number):
            return None

    number = system.client.submit("work:ok")
    with system.database.transaction("read") as tx:
        monkeypatch.setattr(tx, "definitions", FilledAfterTheLook(tx.definitions))
        assert definitions.get(tx, runs.get(tx, number).definition).name == "work:ok"


def test_a_change_to_one_user_loads_no_other_but_the_admins(system):
    for number in range(MANY):
        system.client.add_user(f"user{number}", role="admin" if number == 0 else "viewer")
        system.client.create_token(f"user{number}")
    with counted(users, "_user") as loaded:
        [token] = system.client.tokens("user7")
        system.client.revoke_token(token.id)
        system.client.lock_user("user8")
    assert loaded.call_count < MANY // 2
    assert (system.client.tokens("user7"), len(system.client.tokens("user8"))) == ([], 1)
