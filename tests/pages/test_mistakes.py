"""What the monitor does about a mistyped address, half a name, a second press and a page left too soon."""

import re

import pytest
from monitor import refresh
from outside import require_library


def expect(locator):
    return require_library("playwright.sync_api").expect(locator)


def test_a_bad_period_leaves_tonight_in_place_and_live(monitor, system):
    page = monitor.page("/?since=soonish")
    expect(page.locator("#bad-query")).to_contain_text("soonish")
    page.evaluate("window.isSamePage = true")
    system.client.pause()
    refresh(page)
    expect(page.locator("#paused")).to_contain_text("Paused")
    assert page.evaluate("window.isSamePage")


def test_a_bad_year_leaves_the_calendar_in_place(monitor, system):
    system.apply("calendars: {office: {holidays: DE-BY}}")
    http = monitor.http()
    for year in ("soon", "2027.5"):
        page = http.get("/calendars", params={"year": year}).text
        assert "The filters in this address are ignored." in page
        assert "<caption>January</caption>" in page


@pytest.mark.databases("sqlite", "postgres")
def test_runs_are_found_by_part_of_an_instance_an_event_or_a_program(monitor, system):
    client, http = system.client, monitor.http()
    system.start()
    ran = client.submit("work:ok", event="STOCK_READY")
    waits = client.submit("work:ok", event="STOCK")
    client.raise_event("STOCK_READY")
    system.until(lambda: client.get(ran).ended)
    for name, text, numbers in (
        ("event", "STOCK", [waits]),
        ("event", "tock", [waits, ran]),
        ("event", "ready", [ran]),
        ("event", "none", []),
        ("program", "OK", [waits, ran]),
        ("instance", client.get(ran).instance[1:], [ran]),
        ("instance", "none", []),
    ):
        page = http.get("/runs", params={name: text}).text
        assert [int(each) for each in re.findall(r'<tr id="run-(\d+)"', page)] == numbers, (name, text)
        assert len(http.get("/runs.csv", params={name: text}).text.splitlines()) == len(numbers) + 1


@pytest.mark.databases("sqlite", "postgres")
def test_a_second_execute_from_a_stale_page_is_refused(monitor, system):
    system.write("tasks.csv", "name\na")
    system.apply('trees: {big: {activities: {copy: {run: "true", tasks: {csv: tasks.csv}}}}}')
    client, http = system.client, monitor.http()
    tree, other = client.tree_create("big"), client.tree_create("big")
    seen = {"nightrun-seen": re.search(r'data-seen="(\d+)"', http.get(f"/trees/{tree}").text)[1]}
    client.tree_execute(tree)
    answer = http.post(f"/trees/{tree}/execute", headers=seen)
    assert answer.status_code == 409
    assert "ada, 1 s ago: tree execute" in answer.text
    assert len(client.tree_jobs(tree).jobs) == 1
    assert http.post(f"/trees/{other}/execute", data={"jobs": 2}, headers=seen).status_code == 303


def test_a_question_with_typed_text_is_not_left_without_asking(monitor):
    page, asked = monitor.page("/"), []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))
    for _ in range(2):
        page.goto("/")
        page.get_by_role("button", name="Pause").click()
        page.locator("dialog[open] [name=reason]").fill("prices")
    assert asked == ["beforeunload"]
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert asked == ["beforeunload"]


def test_the_nights_behind_a_held_one_are_held_up(monitor, system):
    system.apply("""
        jobs:
          load: {program: "work:ok", start: {cron: "30 23 * * *"}}
          pay: {program: "work:ok", start: {after: load}}
    """)
    client, http = system.client, monitor.http()

    def words():
        page = http.get("/days", params={"from": "today", "to": "+2d"}).text
        return re.findall(r'data-state="([^"]+)"', page)

    client.hold_days("load", date="+1d")
    assert words() == ["planned", "held", "held up", "planned", "held up", "held up"]
    client.release_days("load", date="+1d")
    assert words() == ["planned"] * 6
    client.hold("load")
    assert words() == ["held", *["held up"] * 5]


def test_why_gives_no_command_that_would_be_refused(monitor, system):
    system.apply('jobs: {a: {run: "false", overlap: skip}}')
    system.start()
    run = system.client.start("a")
    system.until(lambda: system.client.get(run).ended)
    assert f"nightrun restart {run}" in system.client.why(run).text
    system.apply('jobs: {a: {run: "sleep 600", overlap: skip}}')
    other = system.client.start("a")
    system.until(lambda: system.client.get(other).started)
    answer = system.client.why(run)
    (refusal,) = (each.refusal for each in answer.all_advice() if each.operation == "restart")
    assert refusal in answer.text
    for text in (answer.text, monitor.http().get(f"/runs/{run}").text):
        assert f"nightrun restart {run}" not in text


def test_a_laptop_has_room_for_the_note_of_a_run(monitor, system):
    system.apply('jobs: {load: {run: "false"}, pay-report: {run: "true", start: {after: load}}}')
    system.start()
    system.client.start("load", date="-30d")
    system.until(lambda: len(system.client.runs(status="failed")) == 2)
    page = monitor.page("/runs", viewport={"width": 1200, "height": 800})
    expect(page.get_by_role("columnheader", name="Note")).to_be_in_viewport(ratio=1)
