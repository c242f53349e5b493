"""A mistyped or outdated address still gives its page."""

import re

from nightrun.web.pages.site import PAGES

NAMES = (
    "name year before after since until from to date job status user action run parent class sort limit"
    " activity task filter find only all preview at_once page unknown"
)


def test_every_page_stays_in_place_whatever_its_query_holds(monitor, system):
    system.write("tasks.csv", "name\na")
    system.apply("""
        calendars: {office: {holidays: DE-BY}}
        jobs: {load: {run: "true", start: {time: "02:00"}}}
        trees: {big: {activities: {copy: {run: "true", tasks: {csv: tasks.csv}}}}}
    """)
    client, http = system.client, monitor.http()
    parts = {"job": "load", "run": client.start("load"), "tree": client.tree_create("big"), "name": "admin"}
    shown, lost = [], []
    for page in PAGES:
        path = re.sub(r"{(\w+)[^}]*}", lambda found: str(parts.get(found[1], "none")), page.path)
        if (
            page.method != "GET"
            or page.public
            or "<h1" not in (usual := http.get(path)).text
            or usual.is_error
        ):
            continue
        shown.append(path)
        for value in ("x", "9" * 30, "\0"):
            answer = http.get(path, params=dict.fromkeys(NAMES.split(), value))
            if answer.status_code not in (200, 400) or ">Go back</a>" in answer.text:
                lost.append((path, value, answer.status_code))
    assert {"/", "/calendars", "/trees", "/jobs/load/graph"} <= set(shown)
    assert lost == []


def test_the_page_names_the_fault_and_its_links_leave_it_out(monitor, system):
    system.apply("calendars: {office: {holidays: DE-BY}}")
    answer = monitor.http().get("/calendars", params={"name": "ofice"})
    assert answer.status_code == 400
    assert "ofice" in answer.text
    assert "<caption>January</caption>" in answer.text
    assert "name=ofice" not in answer.text


def test_a_download_with_a_bad_filter_is_refused_and_not_given_whole(monitor):
    answer = monitor.http().get("/runs.csv", params={"since": "soonish"})
    assert answer.status_code == 400
    assert "content-disposition" not in answer.headers
