"""A run that was cancelled for its predecessor is set going again when all that it needs is mended, and only then."""

import pytest
from nights import begin, live, nights, remove


def ended(system, job):
    return [outcome for _, outcome, _ in nights(system, job)]


def test_a_passed_over_night_is_mended_after_its_stand_in_failed(system):
    begin(system, "23:30", "02:30")
    system.apply((system.folder / "jobs.yaml").read_text().replace('"work:ok", ', '"work:ok", missed: all'))
    remove(system, "input")
    system.at("2027-03-03 09:00")
    assert ended(system, "load") == ["missed", "error"]
    assert ended(system, "report") == ["predecessor"] * 2
    system.write("input", "")
    system.client.start("load", date="2027-03-01")
    system.settle()
    assert nights(system)[2:] == [("02", "finished", "02 23:30")]


@pytest.mark.parametrize("order", [1, -1])
def test_match_all_goes_on_when_the_last_of_its_failures_is_mended(system, order):
    begin(system, 'cron: "0 14,16 * * *"', 'time: "20:00", after: {job: load, match: all}')
    remove(system, "input")
    live(system, "2027-03-01 21:00")
    system.write("input", "")
    for run in system.runs("load")[:2][::order]:
        assert ended(system, "report") == ["predecessor"]
        system.client.restart(run.id)
        system.settle()
    assert ended(system, "report") == ["predecessor", "finished"]


def test_a_list_goes_on_when_a_predecessor_that_failed_later_is_mended_too(system):
    system.apply("""
        jobs:
          bank: {start: {time: "13:00"}, program: "work:need", params: {file: input}}
          stock: {start: {time: "16:00"}, program: "work:need", params: {file: input}}
          close: {start: {time: "14:00", after: [bank, stock]}, program: "work:ok"}
    """)
    system.start()
    live(system, "2027-03-01 17:00")
    system.write("input", "")
    for job in ("bank", "stock"):
        assert ended(system, "close") == ["predecessor"]
        system.client.restart(system.runs(job)[0].id)
        system.settle()
    assert ended(system, "close") == ["predecessor", "finished"]


@pytest.mark.parametrize("if_not_due", ["wait", "skip"])
def test_mending_one_predecessor_does_not_go_past_another_that_is_not_due(system, if_not_due):
    system.apply(f"""
        jobs:
          bank: {{start: {{time: "13:00"}}, program: "work:need", params: {{file: input}}}}
          prices: {{start: {{cron: "0 3 * * sun"}}, program: "work:ok"}}
          close:
            start: {{time: "14:00", after: [bank, {{job: prices, if_not_due: {if_not_due}}}]}}
            program: work:ok
    """)
    system.start()
    live(system, "2027-03-01 15:00")
    system.write("input", "")
    system.client.restart(system.runs("bank")[0].id)
    system.settle()
    assert ended(system, "bank") == ["error", "finished"]
    assert ended(system, "close") == ["predecessor"]
