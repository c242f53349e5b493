"""Which parts of a command line are run as code, as far as the names of well-known programs tell."""

import os
import re
from collections.abc import Iterator

# These start whatever a later argument names.
is_wrapper = re.compile(
    "busybox|chroot|chrt|docker|doas|env|find|flock|ionice|kubectl|make|nice|nohup|npx|podman|runuser|setsid|"
    "ssh|stdbuf|su|sudo|systemd-run|taskset|time|timeout|uvx?|watch|xargs"
).fullmatch
# These take code, unless their first argument is a script.
is_interpreter = re.compile(
    r"((ba|da|k|z|c|tc|fi)?sh|python|pypy|perl|ruby|node|php|lua|[gm]?awk|sed|java|pwsh|Rscript)[\d.]*"
).fullmatch
# Variables through which a program finds or loads code.
is_code_variable = re.compile(
    r"PATH|ENV|BASH_ENV|SHELLOPTS|PS4|(DY)?LD_\w+|PYTHON\w+|PERL5(LIB|OPT)|RUBY(LIB|OPT)|"
    r"NODE_(PATH|OPTIONS)|CLASSPATH|JAVA_TOOL_OPTIONS|GIT_SSH(_COMMAND)?"
).fullmatch

_takes_code = re.compile(
    r"-[a-zA-Z]*[ceE]|-[fmr]|-Command|--(command|eval|execute|expression|file)"
).fullmatch
_takes_setting = re.compile(r"[-+][a-z]*o|-[OIWX]|-cp|-classpath").fullmatch
_takes_one_code = re.compile(r"([a-z]*sh|python|pypy)[\d.]*").fullmatch
_is_awk = re.compile("[gm]?awk").fullmatch
_takes_sql = re.compile(r"-[a-zA-Z]*[cefQq]|-cmd|--(command|execute|file)").fullmatch
_holds_sql = re.compile(r"-[cefQq]|--(command|execute|file)=").match

_begins_code = re.compile(
    r"-[a-zA-Z]*[ceE]|-[fmr]$|-Command|--(command|eval|execute|expression|file)(=|$)"
).match

_JOINS_ARGUMENTS = ("ssh", "su", "runuser", "sg", "watch")  # and hand them to a shell
# The short and the long options whose value is a command.
_COMMAND_OPTIONS = {
    **dict.fromkeys(("script", "flock", "expect", "sg"), ("c", "command")),
    **dict.fromkeys(("su", "runuser"), ("c", "command|session-command")),
    "env": ("S", "split-string"),
    "nix-shell": ("", "command|run"),
    "osascript": ("e", ""),
    "rsync": ("e", "rsh|rsync-path"),
    "tar": ("I", "to-command|use-compress-program|checkpoint-action"),
}
_SQL_CLIENTS = ("psql", "mysql", "mariadb", "sqlcmd", "sqlplus", "sqlite3", "duckdb")
_SQL_AFTER_FILE = ("sqlite3", "duckdb")
_RUNS_INPUT = ("at", "batch", "crontab", "sftp")
_STANDARD_INPUT = ("-", "/dev/stdin")
# For each wrapper, the options that take a value, and how many other words come before the command.
_BEFORE_COMMAND = {
    **dict.fromkeys(("busybox", "nohup", "setsid"), ("", 0)),
    **dict.fromkeys(("chroot", "chrt", "taskset"), ("", 1)),
    "doas": ("Cu", 0),
    "env": ("Cu", 0),
    "flock": ("Ew", 1),
    "ionice": ("cn", 0),
    "nice": ("n", 0),
    "npx": ("p", 0),
    "stdbuf": ("eio", 0),
    "sudo": ("CDRTUghpu", 0),
    "systemd-run": ("EHMpu", 0),
    "time": ("fo", 0),
    "timeout": ("ks", 1),
    "uvx": ("p", 0),
    "xargs": ("EILPadns", 0),
}


def code_words(line: list[str]) -> Iterator[str]:
    """The words that name a program, or that one runs."""
    yield line[0]
    yield from _after_code_options(line)
    for name, rest in _programs(line):
        if name in _JOINS_ARGUMENTS:
            yield from rest
        elif name in _BEFORE_COMMAND:
            yield from _wrapped(name, rest)
        elif name == "find":
            yield from (word for before, word in _pairs(rest) if before in ("-exec", "-execdir"))
        elif name in _SQL_CLIENTS:
            yield from _sql(name, rest)
        elif is_interpreter(name):
            yield from _interpreted(name, rest)


def runs_input(line: list[str]) -> bool:
    """Whether its standard input is run."""
    for name, rest in _programs(line):
        if name in _SQL_CLIENTS or is_interpreter(name):
            code = list(_sql(name, rest) if name in _SQL_CLIENTS else _interpreted(name, rest))
            names_none = name not in _SQL_CLIENTS and all(
                word.startswith(("-", "+")) or _takes_setting(before) for before, word in _pairs(code)
            )
            reads_anyway = "-s" in code and name.endswith("sh")
            if not code or names_none or reads_anyway or code[-1] in _STANDARD_INPUT:
                return True
        elif name in _RUNS_INPUT or (name in ("ssh", "su") and _is_login(name, rest)):
            return True
    return False


def shell_runs_input(text: str) -> bool:
    """Whether a command in this shell text does. Quoting is not followed, so it errs towards yes."""
    commands = (part.split() for part in re.split(r"[;|&(){}`\n]", re.sub(r"(?m)^\s*#.*|['\"]", "", text)))
    prefix = re.compile(r"\w+=.*|exec|if|then|else|do|!").fullmatch
    lines = ([word for word in command if not prefix(word)] for command in commands)
    return any(line and (line[0] in ("eval", "source") or runs_input(line)) for line in lines)


def _programs(line: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Each name that may be started, with its arguments. After a wrapper, that is any word."""
    names = [os.path.basename(word) for word in line]
    for index in range(len(line) if is_wrapper(names[0]) else 1):
        yield names[index], line[index + 1 :]


def _after_code_options(line: list[str]) -> Iterator[str]:
    """Any program may be a wrapper, so a known name counts wherever it stands with an option that takes code."""
    for index, word in enumerate(line):
        name, rest = os.path.basename(word), line[index + 1 :]
        if name in _COMMAND_OPTIONS:
            yield from _option_values(*_COMMAND_OPTIONS[name], rest)
        elif name in _SQL_CLIENTS:
            yield from _sql_options(rest)
        elif is_interpreter(name) and any(map(_begins_code, code := list(_interpreted(name, rest)))):
            yield from code


def _option_values(letter: str, names: str, rest: list[str]) -> Iterator[str]:
    """A value is the next word, or stands in the option's own."""
    short, long = f"-[a-zA-Z]*{letter or '(?!)'}", f"--({names or '(?!)'})"
    for before, word in _pairs(rest):
        if re.fullmatch(f"{short}|{long}", before) or re.match(f"{short}|{long}=", word):
            yield word


def _pairs(words: list[str]) -> Iterator[tuple[str, str]]:
    """Each word with the one before it."""
    return zip(["", *words], words, strict=False)


def _wrapped(name: str, rest: list[str]) -> Iterator[str]:
    valued, operands = _BEFORE_COMMAND[name]
    for before, word in _pairs(rest):
        variable, is_assignment, _ = word.partition("=")
        if is_assignment and variable.isidentifier() and before not in ("-S", "-c"):
            yield from [word] if is_code_variable(variable) else []
        elif word.startswith("-") or (len(before) == 2 and before[0] == "-" and before[1] in valued):
            continue
        elif (operands := operands - 1) < 0:
            yield word
            return


def _interpreted(name: str, rest: list[str]) -> Iterator[str]:
    """Its options and its code or script, without the arguments that these get."""
    has_code = False
    for before, word in _pairs(rest):
        if _is_awk(name) and before in ("-v", "-F"):
            continue
        if word.startswith(("-", "+")) and word != "-":
            yield word
        elif _takes_code(before):
            yield word
            if _takes_one_code(name):
                return
            has_code = True
        elif _takes_setting(before):
            yield word
        else:
            yield from [] if has_code else [word]
            return


def _sql_options(rest: list[str]) -> Iterator[str]:
    yield from (word for before, word in _pairs(rest) if _takes_sql(before) and not word.startswith("-"))
    yield from (word for word in rest if _holds_sql(word) and len(word) > 2)


def _sql(name: str, rest: list[str]) -> Iterator[str]:
    yield from _sql_options(rest)
    if name in _SQL_AFTER_FILE:
        yield from [word for word in rest if not word.startswith("-")][1:]


def _is_login(name: str, rest: list[str]) -> bool:
    """It names no command, so a shell reads its standard input."""
    if name == "su":
        return not any(map(_takes_code, rest))
    operands = (
        word
        for before, word in _pairs(rest)
        if not word.startswith("-") and not re.fullmatch("-[BDEFIJLORSWbceilmopw]", before)
    )
    return len(list(operands)) < 2
