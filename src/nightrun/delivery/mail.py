"""Mail by SMTP."""

import mimetypes
import smtplib
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from email import policy, utils
from email.headerregistry import Address
from email.message import EmailMessage

from nightrun.delivery.outgoing import TIMEOUT_SECONDS, NotDelivered, Outgoing, reveal
from nightrun.home import Home
from nightrun.model.delivery_settings import Mail
from nightrun.model.text import printable

_LOGIN_WANTED = 530


class Mailer:
    """Keeps its connection from one message to the next."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._smtp: smtplib.SMTP | None = None

    def send(self, outgoing: Outgoing) -> None:
        mail, envelope = self._settings(), outgoing.envelope
        wanted = [address for address in envelope.addresses if address not in envelope.accepted]
        is_ascii = all(address.isascii() for address in (mail.sender, *envelope.addresses))
        data = _message(mail, outgoing, is_ascii).as_bytes()
        smtp = self.connect()
        with self._failing(mail):
            try:
                # The addresses are given apart from the message, so no header can add one.
                refused = smtp.sendmail(mail.sender, wanted, data, [] if is_ascii else ["SMTPUTF8"])
            except smtplib.SMTPRecipientsRefused as error:
                raise _refusal(error.recipients, []) from None
            except smtplib.SMTPNotSupportedError:
                raise NotDelivered("The mail server takes only addresses in ASCII.", final=True) from None
            except smtplib.SMTPDataError as error:
                cause = f"The mail server refused the message: {_reply(error.smtp_code, error.smtp_error)}"
                raise NotDelivered(cause, final=_is_final(error.smtp_code)) from None
        if refused:
            raise _refusal(refused, [address for address in wanted if address not in refused])

    def connect(self) -> smtplib.SMTP:
        mail = self._settings()
        if self._smtp:
            with suppress(OSError):  # servers hang up after a while, or after so many messages
                if self._smtp.noop()[0] == 250:
                    return self._smtp
            self._hang_up()
        with self._failing(mail):
            if mail.tls == "tls":
                smtp: smtplib.SMTP = smtplib.SMTP_SSL(
                    mail.host, mail.port_used, timeout=TIMEOUT_SECONDS, context=self._trust(mail)
                )
            else:
                smtp = smtplib.SMTP(mail.host, mail.port_used, timeout=TIMEOUT_SECONDS)
            self._smtp = smtp
            if mail.tls == "starttls":
                smtp.ehlo_or_helo_if_needed()
                if not smtp.has_extn("starttls"):
                    raise smtplib.SMTPNotSupportedError(
                        'it offers no STARTTLS. Use a port that does, or for a relay on this machine set tls = "none"'
                    )
                smtp.starttls(context=self._trust(mail))
            if mail.user and mail.password:
                password = reveal("mail.password", mail.password, self._home.path)
                if not (mail.user + password).isascii():
                    raise NotDelivered("mail.user and mail.password can only hold ASCII.")
                smtp.login(mail.user, password)
        return smtp

    def close(self) -> None:
        if self._smtp:
            with suppress(OSError):
                self._smtp.quit()
        self._hang_up()

    def _hang_up(self) -> None:
        if self._smtp:
            self._smtp.close()
        self._smtp = None

    def _settings(self) -> Mail:
        if self._home.settings.mail is None:
            raise NotDelivered("There is no [mail] in nightrun.toml.")
        return self._home.settings.mail

    def _trust(self, mail: Mail) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=mail.ca_file and self._home.path / mail.ca_file)
        except OSError as error:
            raise NotDelivered(f"mail.ca_file cannot be used: {error.strerror}.") from None

    @contextmanager
    def _failing(self, mail: Mail) -> Iterator[None]:
        """A connection that failed halfway may lack TLS or the login, so it is never used again."""
        try:
            yield
        except BaseException as error:
            self._hang_up()
            if not isinstance(error, OSError):
                raise
            if isinstance(error, smtplib.SMTPResponseException):
                cause = _reply(error.smtp_code, error.smtp_error)
            elif isinstance(error, ssl.SSLCertVerificationError):
                cause = f"its certificate is not trusted ({error.verify_message}). See mail.ca_file"
            else:
                cause = error.strerror or str(error)
            raise NotDelivered(f"Mail server {mail.host}:{mail.port_used}: {cause.rstrip('.')}.") from None


def _message(mail: Mail, outgoing: Outgoing, is_ascii: bool) -> EmailMessage:
    message = EmailMessage(policy.SMTP.clone(utf8=not is_ascii, cte_type="7bit"))
    for header, addresses in (
        ("From", [mail.sender]),
        ("To", outgoing.envelope.to),
        ("Cc", outgoing.envelope.cc),
    ):
        if addresses:
            message[header] = [Address("", *address.split("@")) for address in addresses]
    message["Subject"] = outgoing.subject
    message["Date"] = utils.formatdate(localtime=True)
    message["Message-ID"] = f"<{outgoing.token}@{mail.sender.partition('@')[2]}>"
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(outgoing.body)
    for file in outgoing.files:
        kind, packing = mimetypes.guess_type(f"file.{file.name}")
        if packing or not kind or kind.startswith(("message/", "multipart/")):
            kind = "application/octet-stream"
        main, _, sub = kind.partition("/")
        name = printable(file.name).replace("/", "-").replace("=?", "=_")
        params = {"charset": "utf-8"} if main == "text" else {}
        message.add_attachment(file.data, maintype=main, subtype=sub, filename=name, params=params)
    return message


def _refusal(refused: Mapping[str, tuple[int, bytes]], accepted: list[str]) -> NotDelivered:
    causes = "; ".join(f"{address}: {_reply(*reply)}" for address, reply in refused.items())
    final = all(_is_final(code) for code, _ in refused.values())
    return NotDelivered(f"The mail server refused {causes}", final=final, accepted=accepted)


def _is_final(code: int) -> bool:
    return code >= 500 and code != _LOGIN_WANTED


def _reply(code: int, text: bytes | str) -> str:
    return f"{code} {text if isinstance(text, str) else text.decode(errors='replace')}"
