"""Send by the transport that the envelope names: mail, a URL, or a printer through CUPS."""

import subprocess
import tempfile
from pathlib import Path

from nightrun.delivery import urls
from nightrun.delivery.mail import Mailer
from nightrun.delivery.outgoing import TIMEOUT_SECONDS, NotDelivered, Outgoing
from nightrun.home import Home


class Transports:
    def __init__(self, home: Home) -> None:
        self._home, self._mailer = home, Mailer(home)

    def send(self, outgoing: Outgoing) -> None:
        if outgoing.envelope.printer:
            _print(outgoing)
        elif outgoing.envelope.contact:
            urls.send(self._home, outgoing)
        else:
            self._mailer.send(outgoing)

    def close(self) -> None:
        self._mailer.close()


def _print(outgoing: Outgoing) -> None:
    """All its files make one print job. It counts as delivered once the queue has taken it."""
    envelope = outgoing.envelope
    options = [word for name, value in envelope.options.items() for word in ("-o", f"{name}={value}")]
    with tempfile.TemporaryDirectory(prefix="nightrun-") as folder:
        paths = [Path(folder, str(index)) for index, _ in enumerate(outgoing.files)]
        for path, file in zip(paths, outgoing.files, strict=True):
            path.write_bytes(file.data)
        title = outgoing.subject.encode()[:255].decode(errors="ignore")  # what IPP takes
        command = ["lp", "-d", envelope.printer or "", "-t", title, *options, "--", *map(str, paths)]
        try:
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT_SECONDS
            )
        except OSError as error:
            raise NotDelivered(f"lp cannot be started: {error.strerror}. Install the CUPS client.") from None
        except subprocess.TimeoutExpired:
            raise NotDelivered(f"CUPS did not answer within {TIMEOUT_SECONDS} s.") from None
    if done.returncode:
        raise NotDelivered(f"Printer {envelope.printer}: {done.stderr.decode(errors='replace').strip()}")
