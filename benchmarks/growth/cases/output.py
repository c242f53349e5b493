"""What runs put out: logs, spools, files, mail and alerts."""

from benchmarks.growth.cases.looks import look_at_system
from benchmarks.growth.cases.sample_jobs import NEEDS_FILE, PROGRAMS, REPORT, reporting
from benchmarks.growth.served import REFUSED
from benchmarks.growth.sweep import Sweep
from benchmarks.running import expect, seconds_until


def output(sweep: Sweep, size: int) -> None:
    """runs with parameters and output, and one with 100 times as many lines"""
    client = sweep.client
    params = {"lines": 20, "customers": ["1..9", "!5"], "title": "Invoices " * 5}
    with sweep.work("many"):
        sweep.wait(client.submit_many(REPORT, [params] * size)[-1])
    with sweep.work("long"):
        sweep.wait(number := client.submit(REPORT, params | {"lines": 100 * size}))
    sweep.look("read_output", run=number, stream="spool")
    sweep.look("last_lines", "find", run=number, stream="spool", find="absent")
    sweep.command("spool", number)
    sweep.command("log", number)
    sweep.get("/api/v1/runs/{run}/spool", run=number)
    sweep.get("/api/v1/runs/{run}/log", run=number)
    sweep.get("/runs/{run}/spool.txt", run=number)
    sweep.get("/runs/{run}/log.txt", run=number)
    sweep.get("/runs/{run}", run=number)

    wide = [*range(0, 20 * size, 2), *(f"{low}..{low + 2}" for low in range(-4 * size, 0, 4))]
    params |= {"lines": 2 * size, "customers": wide}
    client.pause()
    for name, via in sweep.interfaces("submit"):
        via("submit", "wide selection", program=REPORT, params=params, name=name)
    with sweep.work("wide selections"):
        client.resume()
        seconds_until(lambda: not client.runs(status=["ready", "active"], limit=1))
    sweep.wait(number := sweep.latest("python"))
    sweep.look("get", run=number)
    sweep.look("wait", run=number)
    sweep.look("spool_pdf", run=number)
    sweep.command("spool", number, "--pdf", "spool.pdf", label="PDF")
    sweep.get("/api/v1/runs/{run}/spool.pdf", run=number)
    sweep.get("/runs/{run}/spool.pdf", run=number)

    with sweep.work("attach"):
        sweep.wait(number := client.submit(f"{PROGRAMS}:attach", {"files": size // 10, "lines": 1000 * size}))
    sweep.look("files", run=number)
    sweep.look("read_file", run=number, name="0.csv")
    sweep.get("/api/v1/runs/{run}/files/{name}", run=number, name="0.csv")
    sweep.get("/runs/{run}/files/{name}", run=number, name="0.csv")


def deliveries(sweep: Sweep, size: int) -> None:
    """runs that mail their spool, as many that fail and alert, and as many mails that are refused"""
    client = sweep.client
    mailing = reporting(0) | {"start": {"event": "GO"}, "recipients": [{"email": "finance@example.com"}]}
    failing = NEEDS_FILE | {"start": {"event": "FAIL"}, "notify": "ops@example.com"}
    jobs = {f"{name}{n}": job for name, job in (("good", mailing), ("bad", failing)) for n in range(size)}
    jobs["refused"] = {"program": f"{PROGRAMS}:send", "params": {"count": size, "to": REFUSED}}
    sweep.apply({"vars": {"out": "/srv"}, "jobs": jobs})

    def until(status: str, count: int = size) -> list[int]:
        seconds_until(lambda: not client.deliveries(status="waiting", limit=1))
        seconds_until(lambda: len(client.deliveries(status=status, limit=count)) == count)
        return [each.id for each in client.deliveries(status=status, limit=count)]

    with sweep.work("mail"):
        client.raise_event("GO")
        until("sent")
    with sweep.work("documents"):
        sweep.wait(number := client.start("refused"))
        refused = until("failed")
    sweep.look("deliveries", limit=size)
    sweep.get("/runs/{run}", run=number)
    for _, via in sweep.interfaces():
        via("discard", all_=True)
        via("resend", ids=refused)
        until("failed")
    sweep.post("/runs/{run}/resend", run=number)
    until("failed")
    with sweep.work("fail"):
        client.raise_event("FAIL")
        sweep.wait_for_count(size, job="bad*", status="failed")
    look_at_system(sweep)
    sweep.post("/runs/{run}/discard", run=number)
    for name, via in sweep.interfaces("delete_deliveries"):
        expect("deliveries deleted", via("delete_deliveries", older_than="1ms") > size // 2, True)
        if name == "python":
            client.raise_event("GO")
            until("sent")
