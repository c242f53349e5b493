"""How the data beside this file was made. It needs 0.1.0: run it in that release's tests/, with its Python."""

import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

OLD_JOBS = """
jobs:
  passed-over: {start: {time: "23:30"}, program: work:ok}
  after-passed-over: {start: {time: "02:30", after: passed-over}, missed: all, program: work:ok}
"""
JOBS = """
jobs:
  done: {start: {time: "10:00"}, program: work:ok}
  after-done: {start: {time: "14:00", after: done}, program: work:ok}
  active: {start: {time: "11:00"}, members: {only: {start: {event: GO}, program: work:ok}}}
  after-active: {start: {time: "11:30", after: active}, program: work:ok}
  held: {start: {time: "11:00"}, program: work:ok}
  after-held: {start: {time: "11:30", after: held}, program: work:ok}
  rehearsed: {start: {time: "11:00"}, program: work:ok}
  after-rehearsed: {start: {time: "12:20", after: rehearsed}, program: work:ok}
  disabled: {start: {time: "11:00"}, program: work:ok}
  after-disabled: {start: {time: "11:30", after: disabled}, program: work:ok}
  restarted: {start: {time: "09:00"}, program: work:need, params: {file: input}}
  after-restarted: {start: {time: "10:00", after: restarted}, program: work:ok}
  follows-restarted: {start: {after: restarted}, program: work:ok}
  repeated: {start: {time: "09:00"}, program: work:need, params: {file: input}}
  after-repeated: {start: {time: "10:00", after: repeated}, program: work:ok}
  follows-repeated: {start: {after: repeated}, program: work:ok}
  mended: {start: {time: "09:00"}, program: work:need, params: {file: input}}
  follows-mended: {start: {after: mended}, program: work:ok}
  after-mended: {start: {time: "14:00", after: follows-mended}, program: work:ok}
  late: {start: {time: "15:00"}, program: work:ok}
  follows-late: {start: {after: late}, program: work:ok}
  after-late: {start: {time: "14:30", after: late}, program: work:ok}
  after-follower: {start: {time: "14:30", after: follows-late}, program: work:ok}
"""


def fill(system):
    client = system.client
    system.clock.set("2027-02-25T12:00")
    system.apply(OLD_JOBS)
    client.hold("after-passed-over")
    system.clock.set("2027-02-28T14:45")
    system.apply(JOBS)
    client.hold("held")
    client.hold("rehearsed")
    client.disable("disabled")
    system.start()
    for time in ("02-28T14:46", "02-28T15:00", "02-28T23:30", "03-01T09:00", "03-01T10:00", "03-01T10:10"):
        system.at(f"2027-{time}")
    system.write("input", "")
    client.start("mended")
    client.start("late")
    system.at("2027-03-01T10:20")
    system.at("2027-03-01T10:25")
    client.start("follows-late")
    for time in ("10:25", "11:00", "11:30"):
        system.at(f"2027-03-01T{time}")
    client.start("rehearsed", no_deliver=True)
    system.at("2027-03-01T12:00")
    system.stop()
    return SimpleNamespace(token=None)


if __name__ == "__main__":
    sys.path.insert(0, ".")
    import stored_data

    here, stored_data.filling.fill = Path(__file__).parent, fill
    with tempfile.TemporaryDirectory() as scratch:
        stored_data._fill(Path(scratch, "filled"), here)
        with stored_data.opened(here, Path(scratch, "copy")) as copy:
            copy.client.backup(here / stored_data.BACKUP)
        (here / stored_data.RECORD).touch()
        traces = stored_data._traces(here, [scratch, sys.prefix, str(Path.cwd().parent)])
        (here / stored_data.RECORD).unlink()
    sys.exit(f"The data tells of this machine: {traces}" if traces else 0)
