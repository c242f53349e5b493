"""Every command: its name, and the operation or hand-written command behind it."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, NamedTuple


class Entry(NamedTuple):
    """Functions are named as text, so that only the chosen command's modules are imported."""

    function: str  # an operation, or a click command
    layout: str | None = None  # turns the result into lines; without one, a plain table or list of fields
    done: str = ""  # what to say after an operation that gives nothing back; may name its {parameters}
    spellings: Mapping[str, str] = {}  # by parameter: "--option" or "ARGUMENT"
    starts: bool = False  # it makes a run, so it prints the number and takes --wait
    rows: str | None = None  # the field that --csv prints, of a result that is more than a list


# For a parameter of this name in any operation. Otherwise a keyword-only one is an option, and others arguments.
SPELLINGS = {"params": "-p --param", "job_class": "--class", "locks": "--lock", "paths": "PATH", "tree": "ID"}

NOT_OFFERED = ""  # the spelling of a parameter that only Python and HTTP can give
_IDS = {"ids": "ID"}
_TREE_JOBS = {"jobs": "ID_OR_RUN"}
_SUBMIT = {"parallel": NOT_OFFERED, "program": "--program", "run": "ARGV", "args": "--arg"}

SECTIONS = {
    "Set up": {
        "demo": Entry("cli.commands.demo:demo"),
        "init": Entry("cli.commands.home:init"),
        "serve": Entry("cli.commands.home:serve"),
        "service": Entry("cli.commands.service:service"),
        "run": Entry("cli.commands.foreground:run"),
    },
    "Define jobs": {
        "check": Entry("cli.commands.job_files:check"),
        "schema": Entry("cli.commands.job_files:schema"),
        "apply": Entry("operations.definitions.apply:apply", "cli.layouts.jobs:applied"),
        "jobs": Entry("operations.definitions.jobs:jobs", "cli.layouts.jobs:jobs"),
        "programs": Entry("operations.definitions.jobs:programs", "cli.layouts.jobs:programs"),
        "forecast": Entry("operations.forecast:forecast", "cli.layouts.jobs:forecast"),
        "plan": Entry("cli.commands.plan:plan"),
        "calendar": Entry("operations.forecast:calendar", "cli.layouts.calendar:calendar"),
        "export": Entry("operations.definitions.jobs:export", spellings={"patterns": "PATTERN"}),
        "remove": Entry(
            "operations.definitions.edit:remove_job",
            "cli.layouts.jobs:applied",
            spellings={"version": NOT_OFFERED},
        ),
        "var set": Entry("operations.definitions.apply:set_var", "cli.layouts.jobs:applied"),
        "var list": Entry("operations.definitions.jobs:variables"),
        "import crontab": Entry("cli.commands.job_files:import_crontab"),
    },
    "Start runs": {
        "submit": Entry("operations.submit:submit", spellings=_SUBMIT, starts=True),
        "start": Entry("cli.commands.start:start"),
        "repeat": Entry("operations.start:repeat", starts=True),
        "restart": Entry("operations.start:restart", starts=True),
        "event raise": Entry("operations.events.raises:raise_event", done="Event {name} is raised."),
        "event list": Entry("operations.events.raises:events"),
        "event definitions": Entry("operations.events.raises:event_definitions"),
        "event commit": Entry(
            "operations.events.raises:commit_events",
            "cli.layouts.events:committed",
            spellings={"ids": "--id"},
        ),
        "event reorganise": Entry("operations.events.raises:reorganise_events", "cli.layouts.events:removed"),
        "event followers": Entry("operations.events.followers:followers"),
        "event forget": Entry(
            "operations.events.followers:forget_follower", done="Follower {follower} is forgotten."
        ),
    },
    "For existing scripts": {
        "sapevt": Entry("cli.commands.sap:sapevt"),
        "r3batch": Entry("cli.commands.sap:r3batch"),
    },
    "Look at runs": {
        "runs": Entry("operations.runs:runs", "cli.layouts.runs:runs"),
        "show": Entry("operations.runs:show", "cli.layouts.runs:detail"),
        "why": Entry("operations.why:why", "cli.layouts.runs:why"),
        "wait": Entry("cli.commands.waiting:wait"),
        "log": Entry("cli.commands.streams:log"),
        "spool": Entry("cli.commands.streams:spool"),
        "files": Entry("operations.files:files"),
        "file": Entry("cli.commands.streams:file"),
    },
    "Mail, prints and alerts": {
        "deliveries": Entry("operations.deliveries:deliveries", "cli.layouts.deliveries:deliveries"),
        "resend": Entry("operations.deliveries:resend", "cli.layouts.deliveries:deliveries", spellings=_IDS),
        "discard": Entry(
            "operations.deliveries:discard", "cli.layouts.deliveries:deliveries", spellings=_IDS
        ),
    },
    "Control runs and jobs": {
        "hold": Entry("operations.control:hold", "cli.layouts.runs:state"),
        "release": Entry("operations.control:release", "cli.layouts.runs:state"),
        "cancel": Entry("operations.control:cancel", "cli.layouts.runs:state"),
        "kill": Entry("cli.commands.kill:kill"),
        "resize": Entry(
            "operations.parallel:resize",
            done="Run {run} goes on with {at_once} at once.",
            spellings={"at_once": "N"},
        ),
        "approve": Entry("cli.commands.kill:approve"),
        "disable": Entry("operations.control:disable", done="Job '{job}' is disabled."),
        "enable": Entry("operations.control:enable", done="Job '{job}' is enabled."),
        "intercept add": Entry(
            "operations.intercepts:add_intercept",
            done="Such runs are held from now on. To list them: nightrun runs --status intercepted",
        ),
        "intercept list": Entry("operations.intercepts:intercepts"),
        "intercept remove": Entry(
            "operations.intercepts:remove_intercept",
            done="The rule is removed. To list runs that are still held: nightrun runs --status intercepted",
        ),
    },
    "Work off activity trees": {
        "tree create": Entry("cli.commands.trees:create"),
        "tree execute": Entry("cli.commands.trees:execute"),
        "tree list": Entry("operations.trees.tree_runs:tree_list"),
        "tree show": Entry("cli.commands.trees:show"),
        "tree jobs": Entry("cli.commands.trees:job_group"),
        "tree stop": Entry(
            "operations.trees.job_group:tree_stop", "cli.layouts.trees:jobs", spellings=_TREE_JOBS
        ),
        "tree kill": Entry(
            "operations.trees.job_group:tree_kill", "cli.layouts.trees:jobs", spellings=_TREE_JOBS
        ),
        "tree tasks": Entry("cli.commands.trees:tasks"),
        "tree errors": Entry("operations.trees.tasks:tree_errors", "cli.layouts.trees:errors"),
        "tree reset": Entry("operations.trees.tasks:tree_reset", "cli.layouts.trees:reset"),
        "tree skip": Entry("operations.trees.tasks:tree_skip", "cli.layouts.trees:skipped"),
    },
    "Look after the system": {
        "status": Entry("operations.system:status", "cli.layouts.system:status", rows="instances"),
        "stats": Entry("operations.stats:stats", "cli.layouts.stats:stats", rows="jobs"),
        "doctor": Entry("cli.commands.doctor:doctor"),
        "locks": Entry("operations.system:locks"),
        "audit": Entry("operations.system:audit"),
        "pause": Entry("operations.system:pause", done="No run starts until: nightrun resume"),
        "resume": Entry("operations.system:resume", done="Runs start again."),
        "drain": Entry("operations.system:drain", "cli.layouts.system:instance_state"),
        "backup": Entry("operations.maintenance:backup", done="The backup is in {file}."),
        "restore": Entry("operations.maintenance:restore", "cli.layouts.system:restored"),
        "delete-output": Entry(
            "operations.housekeeping:delete_run_output", "cli.layouts.system:deleted_output"
        ),
        "shrink": Entry("operations.maintenance:shrink_database", "cli.layouts.system:shrunk"),
        "mode": Entry("cli.commands.modes:mode"),
        "config get": Entry("operations.config:config_get"),
        "config set": Entry("operations.config:config_set", "cli.layouts.system:setting_change"),
        "config unset": Entry("operations.config:config_unset", done="{key} is unset."),
    },
    "Users": {
        "user add": Entry("operations.users.accounts:add_user"),
        "user list": Entry("operations.users.accounts:users"),
        "user set": Entry("operations.users.accounts:change_user"),
        "user password": Entry("cli.commands.users:password"),
        "user lock": Entry("operations.users.accounts:lock_user", done="User {name} is locked."),
        "user unlock": Entry("operations.users.accounts:unlock_user", done="User {name} is unlocked."),
        "user remove": Entry("operations.users.accounts:remove_user", done="User {name} is removed."),
        "token create": Entry("operations.users.credentials:create_token", "cli.commands.users:token"),
        "token list": Entry("operations.users.credentials:tokens"),
        "token revoke": Entry("operations.users.credentials:revoke_token", done="Token {number} is revoked."),
        "whoami": Entry("operations.users.accounts:whoami"),
    },
}

COMMANDS = {name: entry for section in SECTIONS.values() for name, entry in section.items()}

# The first words of two-word commands, with their help.
GROUPS = {
    "var": "Set and list the vars that templates read.\n\nExample:\n    nightrun var set out /srv/out",
    "import": "Turn another scheduler's jobs into a job file.\n\nExample:\n    nightrun import crontab my.crontab",
    "event": "Raise, list and commit events.\n\nExample:\n    nightrun event raise STOCK_READY",
    "intercept": "Hold runs for an outside scheduler.\n\nExample:\n    nightrun intercept add --user erp",
    "user": "Say who may come in over HTTP, and as what.\n\nExample:\n    nightrun user add erp --role operator",
    "token": "Make and revoke tokens for the HTTP API.\n\nExample:\n    nightrun token create erp",
    "tree": "Work off many tasks with groups of jobs.\n\nExample:\n    nightrun tree execute T12 copy --jobs 8",
    "config": "Change settings while instances run.\n\nExample:\n    nightrun config set work_processes 8",
}


def load(name: str) -> Any:
    module, _, function = name.partition(":")
    return getattr(import_module(f"nightrun.{module}"), function)
