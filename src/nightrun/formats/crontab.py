"""Turns a crontab into jobs that mean what it means to Debian's cron."""

import pwd
import re
import shutil
from collections import Counter
from pathlib import PurePosixPath

from nightrun.model import limits
from nightrun.model.delivery_settings import is_address
from nightrun.model.errors import BadInput
from nightrun.model.job import Job, JobFile, Notify, Recipient
from nightrun.model.start import Start
from nightrun.model.text_file import pasting_fault
from nightrun.timing import wall_clock
from nightrun.timing.cron import NeverDue, check_cron

_SETTING = re.compile(r"""(["']?)([^\s="'*@][^\s="']*)\1[ \t]*=[ \t]*(.*)""")
_ENTRY = re.compile(r"(@\S*+|(?:\S++[ \t]++){4}\S++)[ \t]*(.*)")
_DAY = "(?:sun|mon|tue|wed|thu|fri|sat)"
_TIME_FIELD = re.compile(rf"(?:[\d*?]|{_DAY})(?:[\d*,/#L-]|{_DAY})*", re.IGNORECASE)
_ACCOUNT = re.compile(r"[A-Za-z_][\w.@-]*\$?")
_PREPARATION = re.compile(r"cd|mkdir|export|test|\[\[?|sleep|\.|source|command|umask|ulimit|set|if|for|while")
_WRAPPER = re.compile(
    r"env|exec|nice|ionice|nohup|time|timeout|flock|chronic|sudo|then|do"
    r"|(?:ba|da|z|k)?sh|(?:python|php|perl|ruby|node)[\d.]*|java|Rscript"
)


def read_crontab(
    text: str, place: str, *, system: bool, home_folder: str, zone: str | None
) -> tuple[JobFile, list[str]]:
    """The jobs of a crontab, and warnings. `zone` is the one cron ran in; `system` means a user column."""
    lines = text.removeprefix("\ufeff").split("\n", limits.CRONTAB_LINES)
    if any(lines[limits.CRONTAB_LINES :]):
        raise BadInput(f"{place}: has more than {limits.CRONTAB_LINES} lines. Split the file.")
    reader = _Reader(system, home_folder, zone)
    warnings = []
    for number, line in enumerate(lines, 1):
        line = line.removesuffix("\r").lstrip(" \t")
        pasted = None if line.startswith("#") else pasting_fault(line)
        try:
            reader.read(line)
        except BadInput as error:
            raise BadInput(f"{place}:{number}: {pasted or error}") from None
        warnings += [f"{place}:{number}: {warning}" for warning in (pasted, *reader.warnings) if warning]
        reader.warnings.clear()
    if not reader.jobs:
        warnings.append(f"{place}: holds no jobs.")
    return JobFile(jobs=reader.jobs), warnings


class _Reader:
    """What the lines so far have set, which holds for the lines below."""

    def __init__(self, system: bool, home_folder: str, zone: str | None) -> None:
        self.jobs: dict[str, Job] = {}
        self.warnings: list[str] = []
        self._system, self._zone = system, zone
        self._env = {"SHELL": "/bin/sh", "PATH": "/usr/bin:/bin"} | ({} if system else {"HOME": home_folder})
        self._comment = ""
        self._names: Counter[str] = Counter()

    def read(self, line: str) -> None:
        if "\0" in line or "\r" in line:
            raise BadInput("the line holds a NUL or a carriage return. Save the file as UTF-8 with LF.")
        comment, self._comment = self._comment, ""
        if line.startswith("#"):
            self._comment = _description(line)
        elif setting := _SETTING.fullmatch(line):
            self._set(setting[2], _unquote(setting[3].rstrip(" \t")))
        elif entry := _ENTRY.fullmatch(line):
            self._add(" ".join(entry[1].split()), entry[2], comment)
        elif line.strip():
            raise BadInput("this is neither NAME=value nor five time fields and a command.")

    def _set(self, name: str, value: str) -> None:
        if name == "LOGNAME":
            self.warnings.append("LOGNAME is left out: cron does not let a crontab set it.")
            return
        if name in ("SHELL", "HOME") and not value:
            raise BadInput(f"{name} is empty. Give it a path, or remove the line.")
        if name == "CRON_TZ" and value:
            wall_clock.zone(value)
            self.warnings.append("CRON_TZ sets the zone of the jobs below, as in cronie. Debian ignores it.")
        elif name in ("RANDOM_DELAY", "MAILFROM", "CONTENT_TYPE", "CONTENT_TRANSFER_ENCODING"):
            self.warnings.append(f"{name} is passed to the commands, but has no other effect.")
        elif name == "MAILTO":
            local = (address for address in _addresses(value) if not is_address(address))
            self.warnings += [
                f"MAILTO names {user!r}, who gets no mail. Write a full address." for user in local
            ]
        self._env[name] = value
        if sum(len(key) + len(text) for key, text in self._env.items()) > limits.CRONTAB_ENV_LENGTH:
            raise BadInput(
                f"the settings exceed {limits.CRONTAB_ENV_LENGTH} characters. Move them to a script."
            )

    def _add(self, schedule: str, rest: str, comment: str) -> None:
        if not schedule.startswith("@") and rest.split() and _TIME_FIELD.fullmatch(rest.split()[0]):
            raise BadInput(
                f"{rest.split()[0][:80]!r} is a sixth time field, which cron would run as the command. "
                "Remove the field for seconds or years. If it is a program, write its full path."
            )
        start = self._start(schedule)
        user, rest = self._split_user(rest)
        only_failures, rest = self._split_option(rest)
        command, stdin = _split_input(rest)
        if not command.strip():
            raise BadInput("the line has no command. Add one, or remove the line.")
        addresses = list(filter(is_address, _addresses(self._env.get("MAILTO", ""))))
        self.jobs[self._unique(_name(command))] = Job(
            description=comment or None,
            start=start,
            timezone=self._env.get("CRON_TZ") or self._zone,
            shell=command,
            shell_program=self._env["SHELL"],
            stdin=stdin and _literal(stdin),
            env={name: _literal(value) for name, value in self._env.items()},
            cwd=_literal(self._env.get("HOME") or f"~{user}"),
            os_user=user,
            recipients=[
                # As cron does: both streams, however the command ends.
                Recipient(email=address, when="ended", log=True)
                for address in addresses
                if not only_failures
            ],
            notify=Notify(failed=addresses) if only_failures and addresses else None,
            overlap="allow",
            missed="skip" if start and start.timed else "once",
            leave_running=True,
        )

    def _start(self, schedule: str) -> Start | None:
        if schedule.lower() == "@reboot":
            return Start(event="SYSTEM_START")
        if "#" in schedule.split()[-1]:
            written = schedule
            schedule = written.rpartition(" ")[0] + " " + written.split()[-1].split("#")[0]
            self.warnings.append(
                f"Debian's cron ignores '#' and the rest of that field, so the job has {schedule!r} and runs "
                f"every week. For one week of the month only, give it cron: {written!r}."
            )
        try:
            check_cron(schedule, wall_clock.zone(self._env.get("CRON_TZ") or self._zone or "UTC"))
        except NeverDue:
            # People write 31 February to park a line.
            self.warnings.append(f"{schedule!r} is never due, so the job has no start condition.")
            return None
        return Start(cron=schedule)

    def _split_option(self, rest: str) -> tuple[bool, str]:
        """Whether mail goes out only after a failure, and the command."""
        only_failures = rest.split()[:1] == ["-n"]
        if only_failures:
            self.warnings.append("-n tells MAILTO only of a failure, as in cronie. Debian lacks it.")
            rest = rest[2:].lstrip(" \t")
        if rest.startswith("-"):
            raise BadInput(
                f"{rest.split()[0][:80]!r} is an option of another cron, not a command. Remove it."
            )
        return only_failures, rest

    def _split_user(self, rest: str) -> tuple[str | None, str]:
        word, command = [*re.split(r"[ \t]+", rest, maxsplit=1), ""][:2]
        if not self._system:
            if _ACCOUNT.fullmatch(word) and command and not self._is_program(word):
                self._refuse_user_column(word, command.split(maxsplit=1)[0] if command.strip() else "")
            return None, rest
        if not _ACCOUNT.fullmatch(word) or (self._is_program(word) and not _is_account(word)):
            raise BadInput(
                f"{word[:80]!r} is not a user. If the file has no user column, leave out --system."
            )
        if not _is_account(word):
            self.warnings.append(f"this machine has no user {word!r}. The job fails until there is one.")
        return word, command

    def _refuse_user_column(self, word: str, following: str) -> None:
        """Decide about a first word that is no program here: what follows a user is a command."""
        takes_arguments = following.startswith(("-", ">", "<", "|", "&", ";"))
        is_command = following.startswith(("/", "./", "~/", "$", "(", "{")) or self._is_program(following)
        if is_command or (_is_account(word) and not takes_arguments):
            raise BadInput(
                f"{word!r} looks like the user column of a system crontab. Pass --system, "
                "or if it is a program, write its full path."
            )
        self.warnings.append(f"{word!r} is not on the crontab's PATH here. If it is a user, pass --system.")

    def _is_program(self, word: str) -> bool:
        if _PREPARATION.fullmatch(word) or _WRAPPER.fullmatch(word):
            return True
        return word != "root" and shutil.which(word, path=self._env["PATH"]) is not None

    def _unique(self, stem: str) -> str:
        name = stem
        while name in self.jobs:
            self._names[stem] += 1
            name = f"{stem}-{self._names[stem] + 1}"
        return name


def _literal(text: str) -> str:
    return text.replace("{{", "{{ '{{' }}")


def _is_account(name: str) -> bool:
    try:
        pwd.getpwnam(name)
    except KeyError:
        return False
    return True


def _unquote(value: str) -> str:
    if not value.startswith(("'", '"')):
        return value
    if value.find(value[0], 1) != len(value) - 1:
        raise BadInput("a quoted value must end with its closing quote. Put comments on a line of their own.")
    return value[1:-1]


def _addresses(mailto: str) -> list[str]:
    return mailto.replace(",", " ").split()


def _description(line: str) -> str:
    """A comment's text, unless it is a ruler, the column heading or a line that was commented out."""
    text = line.strip("# \t")
    unwanted = re.match(r"@|[\d*][\d*,/-]*\s+[\d*]|\w+=|m\s+h\s+dom", text)
    return text if re.search(r"\w", text) and not unwanted else ""


def _split_input(text: str) -> tuple[str, str | None]:
    """The command up to the first unescaped %, and the standard input after it."""
    end = next((found.start() for found in re.finditer(r"\\.|%", text) if found[0] == "%"), len(text))
    # Debian also halves a double backslash, in the command only.
    command = re.sub(r"\\([%\\])", r"\1", text[:end])
    stdin = re.sub(r"\\.|%", lambda found: {"%": "\n", r"\%": "%"}.get(found[0], found[0]), text[end + 1 :])
    return command, (stdin.removesuffix("\n") + "\n" if stdin else None)


def _name(command: str) -> str:
    """The first two telling words of the first part of the command that does the work."""
    parts = re.split(r"[;|&]+", re.sub(r"\$\([^()]*\)|`[^`]*`", "", command[:1000]))
    # An echo beside other commands only announces them.
    for part in sorted(parts, key=lambda part: part.lstrip().startswith("echo ")):
        words = re.split(r"\d?[<>]|\s#", part)[0].strip("({ \t").split()
        if not words or _PREPARATION.fullmatch(words[0]):
            continue
        paths = [PurePosixPath(word.strip("\"'")) for word in words if "=" not in word]
        telling = [
            path.stem
            for path in paths
            if re.match(r"[A-Za-z]", path.name)
            and not _WRAPPER.fullmatch(path.name)
            and path.suffix != ".lock"
        ]
        if telling:
            return re.sub(r"[^a-z0-9]+", "-", "-".join(telling[:2]).lower())[:64].strip("-")
    return "job"
