"""Fill a system with every key of the job file, a row in every table, and work that is done, active and waiting.

Only add to it: tests expect the jobs that are here of the data that earlier releases have stored.
"""

from typing import NamedTuple

import pytest
from mail_server import MailServer

from nightrun.delivery import incidents
from nightrun.delivery.sending import Sending
from nightrun.home import find_home
from nightrun.model.engine import EngineStep
from nightrun.model.errors import Refused
from nightrun.model.event import Event
from nightrun.model.follows.messages import EventWait
from nightrun.model.user import UserRecord
from nightrun.store.administration import users
from nightrun.store.triggers import followers, watches
from nightrun.store.work import active, engine_steps, splits

PASSWORD = "stored long ago"

FILES = {
    "values.csv": "value\na\nb\nc\n",
    "paths.csv": "file\nvalues.csv\nabsent\n",
    "closed.ics": (
        "BEGIN:VCALENDAR\nVERSION:2.0\nBEGIN:VEVENT\nUID:1\nDTSTART;VALUE=DATE:20270302\n"
        "SUMMARY:Stocktaking\nEND:VEVENT\nEND:VCALENDAR\n"
    ),
    "office.py": """
import datetime as dt
import logging

import nightrun


@nightrun.program
def part(value: nightrun.Selection[str], company: str = ""):
    print(*(each for each in "abc" if each in value))


@nightrun.program
def values(count: int = 2):
    return [{"value": str(number)} for number in range(count)]


@nightrun.program
def invoices(company: str, customer: nightrun.Selection[int], cutoff: dt.date):
    run = nightrun.current()
    logging.warning("Größe: %s", company)
    print(company, cutoff, 1499 in customer, 1500 in customer)
    run.attach(b"\\xff\\x00", "a.bin")
    run.send(b"\\xff\\x00", name="slip.bin", to="bo@example.com", subject="Your slip", key="bo")
    run.submit("work:ok", {"value": "child"})
    return {"invoices": 42}
""",
}

JOBS = """
vars: {out: out, plants: ["1000", "2000"]}
commands:
  say: {description: Print words, run: [echo, said], args: ["to-*"]}
variants:
  office:invoices:
    month-end: {company: "007", customer: ["1000..1999", "!1500"], cutoff: "{{ date | month_end }}"}
calendars:
  de: {description: Munich, holidays: DE-BY, workdays: [mon, tue, wed, thu, fri],
       closed: [2027-12-24..2027-12-31], open: [2027-03-06]}
  plant: {ics: closed.ics}
modes:
  day: {description: Office hours, from: "06:00", weekdays: [mon, tue], work_processes: 2, reserved_for_a: 0}
  night: {from: ["20:00", "23:00"]}
  bulk: {from: "00:00", dates: [2027-12-24], target: "group:batch", work_processes: 8}
locks: {ledger: 1, printers: 3}
events:
  GO: {description: The books are open}
event_profiles:
  kept: {description: All of ours, active: true, criteria: [{name: "*"}, {name: OTHER, param: "g*"}]}

jobs:
  bytes: {shell: "printf '\\\\377\\\\000\\\\376é'"}
  billing:
    description: Monthly invoices
    class: A
    user: erp
    owner: finance
    calendar: de
    timezone: Europe/Berlin
    start: {workday: 2, time: "02:00", start_within: 2d, until: 2030-12-31}
    deadline: "06:00"
    locks: {printers: 2}
    timeout: 30d
    memory: 2GB
    retention: 400d
    code: .
    env: {PLAIN: text}
    recipients: [{email: finance@example.com, cc: [cc@example.com], bcc: [bcc@example.com], format: text,
                  subject: Invoices, when: ended, log: true}]
    notify: {failed: [ops], finished: [ops], late: [ops], at_risk: [ops], long: [ops]}
    steps:
      - {name: bill, program: "office:invoices", variant: month-end}
      - {command: say, args: ["to-{{ vars.out }}"]}
      - {run: cat, stdin: rows rejected, cwd: ., return_codes: {rejected: 4}, ok: (RC=0) OR (RC=4)}
      - {shell: exit 24, ok: [0, 24], skip_codes: [99]}
      - {if: date.year < 2000, run: 'false'}
  patient: {run: 'true', retry: {times: 3, delay: 1s, backoff: 2, max_delay: 1m, codes: [75]}}
  mendable:
    notify: ops@example.com
    steps: [{program: "work:ok"}, {program: "work:need", params: {file: mended}}]
  stuck: {program: "work:block", protected: true, locks: [ledger], retry: {times: 3, delay: 1s}}
  chain:
    retry: {times: 3}
    members:
      first: {program: "work:block"}
  close:
    members:
      first: {program: "work:ok", params: {value: kept}}
      stock: {start: {event: GO, since: 2h}, program: "work:ok"}
      report: {start: {after: [first, stock]}, program: "work:ok", params: {value: "{{ results.first }}"}}
      handler: {start: {after: {job: report, when: failed}}, program: "work:ok"}
  split:
    program: "office:part"
    parallel: {at_once: 1, split: value, worklist: {csv: values.csv}, workload_per_job: 2, final_event: SPLIT,
               errors: ["*not posted*"], log: always, spool: on-error}

  hourly: {start: {every: 1h}, renamed_from: each-hour, program: "work:ok"}
  once: {start: {at: 2027-03-01 12:30}, program: "work:ok"}
  cron: {start: {cron: "0 3 * * *", on_closed_day: next}, calendar: plant, missed: all, program: "work:ok"}
  waiting: {start: {event: GO}, program: "work:ok", locks: [ledger]}
  committing: {start: {event: {name: GO, param: now, history: true, commit: true}}, program: "work:ok"}
  successor: {start: {after: mendable}, overlap: allow, program: "work:ok"}
  ordered:
    start: {time: "04:00", after: [{job: cron, match: previous, if_not_due: skip}]}
    in_order: true
    program: "work:ok"
  following: {start: {follows: 'LOCAL::"-evtid GO"'}, program: "work:ok"}
  filed: {start: {file: {path: "*.arrived", stable: 0s}}, program: "work:ok"}
  nightly: {start: {mode: night, window: "19:00-06:00"}, program: "work:ok"}
  intercepted: {program: "work:ok"}
  disabled: {start: {time: "12:45"}, program: "work:ok"}

  compressed: {run: [seq, "3000"]}
  bypassed: {program: "work:fail"}
  dismissed: {program: "work:fail"}
  forced: {steps: [{program: "work:ok", params: {value: old}}, {program: "work:need", params: {file: mended}}]}
  unneeded: {if: date.year < 2000, program: "work:ok"}
  passed-over: {start: {every: 1m, until: 2027-03-01 12:05}, missed: skip, program: "work:ok"}
  reading: {start: {after: bypassed}, locks: [ledger], program: "work:ok", params: {value: "{{ results.bypassed }}"}}
  backfilled: {start: {time: "05:00"}, overlap: allow, locks: [ledger], program: "work:ok"}
  changed: {start: {time: "05:00"}, program: "work:ok"}

  # No instance serves their target, so they never run.
  elsewhere:
    target: group:batch
    fresh_process: true
    shell_program: sh
    steps:
      - {run: [rsync, -a], host: files.example.com}
      - {shell: ./daemon, os_user: erp, leave_running: true, env: {A: {from_env: A}, B: {from_file: b.key}}}
  clustered: {target: "group:batch", engine: cluster, image: "tools:3", cpus: 0.5, run: [convert]}
  orders:
    target: group:batch
    program: "office:part"
    python: /opt/erp/bin/python
    recipients: [{printer: office, options: {sides: two-sided-long-edge}}]
    parallel:
      at_once: 8
      spool_name: parts
      split: value
      target: group:batch
      worklist: {source: erp, table: orders, secondary: items, join: [id], key: id, weight: amount,
                 group_by: payer, columns: {company: bukrs}, where: {state: open}}

trees:
  mass:
    description: A migration
    params: {value: ""}
    activities:
      done:
        activities:
          csv: {description: From a file, program: "work:ok", tasks: {csv: values.csv, encoding: utf-8, decimal: point}}
      sheet: {after: faulty, program: "work:ok", tasks: {xlsx: values.xlsx, sheet: Open}}
      faulty: {program: "work:need", tasks: {csv: paths.csv}, timeout: 30d, retry: {times: 1}, max_errors: 9}
      later: {after: done, program: "work:ok", tasks: {program: "office:values", params: {count: 4}}}
      queried: {program: "work:ok", tasks: {source: erp, sql: SELECT id AS value FROM orders}}
"""

_ISSUER = "https://login.example.com"
_SETTINGS = """
[contacts]
ops = ["ops@example.com"]
[sources]
erp = "sqlite:///erp.db"
"""


class Filled(NamedTuple):
    token: str  # of the user "bo", who has PASSWORD
    printed: int
    stuck: int  # these three are active
    chain: int
    member: int


def fill(system):
    """Its instance is left running, with both work processes at the closed gate."""
    with MailServer() as mail:
        settings = (system.folder / "nightrun.toml").read_text()
        system.write("nightrun.toml", settings + mail.settings + _SETTINGS)
        system.home.settings = find_home(system.folder).settings
        for name, text in FILES.items():
            system.write(name, text)
        system.home.delivers = False  # or the job that prints, which never runs, would need `lp` here
        system.apply(JOBS, project="books")
        system.home.delivers = True
        token = _add_users(system.client)
        system.start()
        printed, split = _finish_work(system)
        _deliver(system)
    _leave_work_waiting(system)
    stuck, chain = system.client.start("stuck"), system.client.start("chain")
    system.until(lambda: sum(bool(each.run) for each in system.client.status().instances[0].processes) == 2)
    _mend_nights(system)
    with pytest.raises(Refused, match="Another user must approve"):
        system.client.kill(stuck, reason="it hangs")
    system.web.connect().raise_event("OTHER")  # it comes with an Idempotency-Key
    system.client.keep_events("far", [EventWait(name="GO", since=0)])
    with system.database.transaction("write") as tx:
        users.save(
            tx, UserRecord(name="sso", role="viewer", issuer=_ISSUER, subject="7", confirmed_until=tx.now)
        )
        active.note_resumed(tx, [split])
        engine_steps.add(tx, [EngineStep("left-behind", "cluster", split, 1, None, True, "7")])
        watches.owe_commit(tx, "ERP", "GO", 7)
        splits.save(tx, splits.Split(split, 0, split, split, 1, 1, ""))  # as if its step had not finished
        followers.note_deleted(tx, [Event(1, "OLD", None, 0, "erp")])
    return Filled(token, printed, stuck, chain, system.client.get("chain/first").id)


def _add_users(client):
    client.add_user("erp", role="operator", jobs=["billing*"], technical=True, expires="2040-01-01")
    client.add_user("sam", role="scheduler", jobs=["mendable"])
    client.remove_user("sam")
    client.add_user("gone", role="viewer")
    client.lock_user("gone")
    client.add_user("bo", role="viewer")
    client.set_password("bo", PASSWORD)
    return client.create_token("bo", label="reports")


def _finish_work(system):
    client = system.client
    client.disable("disabled", reason="not yet")
    client.config_set("retention", "90d")
    client.set_var("out", "archive")
    client.edit('jobs: {edited: {program: "work:ok"}}')
    client.switch_mode("day")
    client.raise_event("OTHER", "größe")
    client.submit("work:ok", {"value": "keyed"}, key="once")
    jobs = "bytes split billing mendable compressed bypassed dismissed forced unneeded"
    started = {job: client.start(job) for job in jobs.split()}
    tree = client.tree_create("mass", description="The first try")
    for activity in ("done", "faulty"):
        client.tree_execute(tree, activity)
    system.write("bank.arrived", "")
    system.turn()
    system.instances[0].watching.step()
    system.until(lambda: all(client.get(each).ended for each in started.values()))
    system.settle()
    client.restart("mendable")
    client.dismiss(started["dismissed"])
    client.edit(
        client.export(["forced"]).replace("old", "new"), version=client.job_show("forced").origin.version
    )
    client.restart("forced", force=True)
    system.settle()
    system.clock.advance(minutes=10)
    client.collect_figures()
    return started["bytes"], started["split"]


def _mend_nights(system):
    """What this sets going waits for the lock that "stuck" holds."""
    client = system.client
    client.bypass("bypassed", result="by hand")
    client.backfill("backfilled", from_="2027-02-26", to="2027-02-28", at_once=2, stop_on_failure=True)
    client.bypass_days("changed", date="2027-03-02", result="ahead")
    client.hold_days("changed", date="2027-03-03")
    system.until(lambda: len(system.runs("reading")) == 2)


def _deliver(system):
    """All but the alerts, which are left waiting."""
    incidents.route(system.database, system.home.settings)
    Sending(system.database, system.home, "mail").work()


def _leave_work_waiting(system):
    client = system.client
    client.add_intercept(job="intercepted")
    client.start("intercepted")
    client.start("close")
    client.start("elsewhere")
    client.cancel_days("billing", date="2027-06-02", reason="the books are closed")
    client.hold(client.submit("work:ok", name="held", at="2027-03-01 12:20"))
    client.submit("work:ok", name="submitted", after=[client.submit("work:ok", name="submitted", event="GO")])
    system.until(lambda: client.get("close/first").ended)
