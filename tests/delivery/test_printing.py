import os
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from outside import pdf_text, require
from served import free_port, until

pytestmark = pytest.mark.databases("sqlite")


class Cups:
    """A real scheduler with the queue `office`, which is stopped and so keeps its jobs."""

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        places = {
            "ServerRoot": "",
            "RequestRoot": "spool",
            "CacheDir": "",
            "StateDir": "",
            "TempDir": "spool",
        }
        places |= {"ErrorLog": "log", "AccessLog": "log", "PageLog": "log", "Printcap": "printcap"}
        (folder / "spool").mkdir()
        (folder / "files.conf").write_text(
            "".join(f"{key} {folder / name}\n" for key, name in places.items())
        )
        (folder / "cupsd.conf").write_text(
            f"Listen 127.0.0.1:{self.port}\nBrowsing No\nDirtyCleanInterval 0\n"
        )
        (folder / "printers.conf").write_text(
            "<Printer office>\nDeviceURI file:///dev/null\nState Stopped\nAccepting Yes\n</Printer>\n"
        )

    def listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def jobs(self):
        """Each job's attributes, and its documents."""
        spool = self.folder / "spool"
        return [
            (job.read_bytes(), [each.read_bytes() for each in sorted(spool.glob(f"d{job.name[1:]}-*"))])
            for job in sorted(spool.glob("c?????"))
        ]


@pytest.fixture
def cups(monkeypatch):
    require("lp")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        made = Cups(Path(folder))
        monkeypatch.setenv("CUPS_SERVER", f"127.0.0.1:{made.port}")
        command = [require("cupsd"), "-f", "-c", f"{folder}/cupsd.conf", "-s", f"{folder}/files.conf"]
        with subprocess.Popen(command) as process:
            try:
                until(made.listens)
                yield made
            finally:
                process.terminate()


def test_a_list_and_each_sub_jobs_list_are_printed(system, post, cups):
    system.write("keys.csv", "customer\n1\n2\n3\n")
    system.write(
        "bill.py",
        "import nightrun\n@nightrun.program\ndef bill(customer: nightrun.Selection[int]): print('bill')",
    )
    system.apply("""
        jobs:
          list: {run: echo 5 €, recipients: [{printer: office, options: {sides: two-sided-long-edge}}, {printer: gone}]}
          bills:
            program: bill:bill
            recipients: [{printer: office}, {email: a@example.com}]
            parallel: {at_once: 2, split: customer, worklist: {csv: keys.csv}, workload_per_job: 1, spool_name: MARCH}
    """)
    number = post.run("list")
    post.deliver()
    printed, unknown = system.client.show(number).deliveries
    assert (printed.status, unknown.status, unknown.error[:13]) == ("sent", "waiting", "Printer gone:")
    ((attributes, (document,)),) = until(cups.jobs)
    assert (b"two-sided-long-edge" in attributes, "5 €" in pdf_text(document)) == (True, True)
    post.run("bills")
    assert [mail.text for mail in post.deliver()] == ["bill\n" * 3]
    until(lambda: len(cups.jobs()) >= 4)
    found = [(b"MARCH" in attributes, pdf_text(each).split()[0]) for attributes, (each,) in cups.jobs()[1:]]
    assert found == [(True, "bill")] * 3
