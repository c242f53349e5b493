"""`check` refuses what would have no effect, and values from outside that would be run as code."""

import pytest

from nightrun.checks.programs import Installed
from nightrun.checks.review import Review
from nightrun.formats.job_file import read_job_file
from nightrun.model.errors import BadInput


def review(text):
    return Review([read_job_file(text.replace("@", "{{ event.param }}"), "f")], {}, Installed(None), "UTC")


def on_event(keys, event="GO"):
    commands = "commands: {sh: {run: [sh, -c], args: ['*']}}\n"
    return review(f"{commands}jobs: {{a: {{start: {{event: {event}}}, {keys}}}}}")


AS_CODE = [
    "run: [sh, -c, 'echo @']",
    "run: ['@']",
    "run: [bash, -o, pipefail, '@']",
    "run: [python3, -W, ignore, -c, 'print(@)']",
    "run: [perl, -e, a, -e, '@']",
    "run: [node, '--eval=@']",
    "run: [awk, -F, ',', '/@/']",
    "run: [sudo, -u, erp, timeout, '5', '@']",
    "run: [env, 'LD_PRELOAD=@', ls]",
    "run: [flock, lock, -c, 'echo @']",
    "run: [./wrap, sh, -c, 'echo @']",
    "run: [./wrap, -v, /bin/bash, -euo, pipefail, -cx, 'echo @']",
    "run: [strace, -f, python3, '-cprint(@)']",
    "run: [./wrap, node, '--eval=@']",
    "run: [./wrap, psql, -c, 'select @']",
    """run: [sh, -c, 'exec "$1" "$2" "$3"', sh, sh, -c, 'echo @']""",
    "run: [script, -q, /dev/null, -c, 'echo @']",
    "run: [script, -qec, 'echo @', /dev/null]",
    "run: [script, '--command=echo @']",
    "run: [./wrap, su, erp, -c, 'echo @']",
    "run: [./wrap, flock, lock, --command, 'echo @']",
    "run: [sg, erp, 'echo @']",
    "run: [tar, -xf, a.tar, '--to-command=@']",
    "run: [ssh, far, echo, '@']",
    "run: [psql, -c, 'select @']",
    "command: sh, args: ['echo @']",
    "params: {a: '@'}, steps: [{params: {b: '{{ params.a }}'}, run: [sh, -c, '{{ params.b }}']}]",
    "members: {m: {run: [sh, -c, 'echo @']}}",
    "run: sh, stdin: 'echo @'",
    "run: [bash, -o, pipefail], stdin: 'echo @'",
    "run: [sh, -s, a], stdin: 'echo @'",
    "run: [nice, python3, '-'], stdin: '@'",
    "run: [ssh, -p, '22', far], stdin: 'echo @'",
    "run: [psql, erp], stdin: 'select @'",
    "shell: 'cat | sh', stdin: 'echo @'",
    "shell: ls, env: {BASH_ENV: '@'}",
    "run: ./go.sh, cwd: '@'",
]


@pytest.mark.parametrize("keys", AS_CODE)
def test_an_event_s_parameter_is_not_run(keys):
    with pytest.raises(BadInput, match="whoever raises the event would choose what is run"):
        on_event(keys)


@pytest.mark.parametrize("keys", AS_CODE[:3])
def test_a_parameter_that_the_job_fixes_may_be(keys):
    assert on_event(keys, "{name: GO, param: ls}").definitions


@pytest.mark.parametrize(
    "keys",
    [
        "run: [echo, '@']",
        """run: [sh, -c, 'echo "$1" {{ event.name }}', sh, '@']""",
        "run: [python3, load.py, -c, '@']",
        "run: [python3, -m, load, -e, '@']",
        "run: [awk, -v, 'x=@', '{print x}', '@']",
        "run: [sudo, -n, ls, '@']",
        "run: [./wrap, -c, '@']",
        "run: [./wrap, python3, load.py, -c, '@']",
        """run: [./wrap, sh, -c, 'echo "$1"', sh, '@']""",
        "run: [script, -qc, ls, 'logs/@']",
        "run: [tar, -czf, a.tgz, '@']",
        "run: [rsync, -a, --delete, '@', out]",
        "run: [env, 'A=@', ls]",
        "run: [psql, -v, 'x=@', -f, a.sql]",
        "run: cat, stdin: '@', cwd: 'in/@', env: {A: '@'}",
        "run: [sh, load.sh], stdin: '@'",
        "shell: 'sort | python3 load.py', stdin: '@'",
    ],
)
def test_it_may_be_data(keys):
    assert on_event(keys).definitions


def tree(keys):
    return f"trees: {{t: {{activities: {{a: {{tasks: {{csv: a.csv}}, {keys}}}}}}}}}"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (tree("run: [sh, -c, 'gzip {{ params.file }}']"), "whoever writes a task's row"),
        (tree("run: [ls, '{{ params.a }}'], cwd: 'in/{{ params.a }}'"), "one folder for all tasks"),
        (tree("run: sh, stdin: 'gzip {{ params.file }}'"), "whoever writes a task's row"),
        (tree("run: ls, host: far, os_user: erp"), "cannot go with 'host'"),
        (tree("run: ls, os_user: '{{ vars.user }}'"), "not filled in here"),
        ("vars: {out: '/srv/{{ date }}'}", "where the var is used"),
        ("commands: {a: {run: [ls, '{{ date }}']}}", "in a job's 'args'"),
    ],
)
def test_definitions_without_effect(text, cause):
    with pytest.raises(BadInput, match=cause):
        review(text)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("run: cat, stdin: '{{ dat }}'", "Did you mean 'date'"),
        ("cwd: '{{ vars.out }}', steps: [{run: ls}]", "'vars' has no 'out'"),
        ("run: ls, os_user: '{{ params.a }}'", "not filled in here"),
        ("run: ls, name: 'for {{ date }}'", "not filled in here"),
        ("run: ls, env: {A: {from_file: '{{ vars.keys }}/a'}}", "not filled in here"),
        ("run: ls, return_codes: {'none for {{ date }}': 4}", "not filled in here"),
        ("run: ls, start: {event: {name: GO, param: '{{ date }}'}}", "not filled in here"),
        ("members: {m: {program: 'a:b', python: '{{ vars.venv }}/bin/python'}}", "not filled in here"),
        ("run: ls, host: far, memory: 1GB", "cannot limit a step on another 'host'"),
        ("run: ls, missed: all, start: {event: GO}", "without a time"),
        ("env: {NIGHTRUN_DATE: x}, steps: [{run: ls}]", "would be replaced"),
        ('shell: "#!/bin/sh\\nls", shell_program: zsh', "no effect where a #! line"),
        ("shell: '#!/bin/sh ls'", "no script after"),
        ('shell: "#!/usr/bin/env\\nls"', "names no interpreter"),
    ],
)
def test_keys_without_effect(keys, cause):
    with pytest.raises(BadInput, match=cause):
        review(f"jobs: {{a: {{{keys}}}}}")


@pytest.mark.parametrize(
    ("template", "advice"),
    [
        ("{{ date }}", 'Write "$NIGHTRUN_DATE"'),
        ("{{event.path}}", 'Write "$NIGHTRUN_EVENT_PATH"'),
        ("{{ params.file }}", 'Write "$NIGHTRUN_PARAM_FILE"'),
        ("{{ date | month_end }}", 'env: {VALUE: "{{ date | month_end }}"}'),
        ("{{ vars.out }}", 'env: {VALUE: "{{ vars.out }}"}'),
    ],
)
def test_a_template_in_shell_text_is_refused_with_the_variable_to_use(template, advice):
    shell = f"shell: 'echo {template}'"
    for text in (
        f"jobs: {{a: {{{shell}}}}}",
        f"jobs: {{a: {{members: {{m: {{steps: [{{{shell}}}]}}}}}}}}",
        tree(shell),
    ):
        with pytest.raises(BadInput, match="never templated") as refusal:
            review(text)
        assert advice in str(refusal.value)


@pytest.mark.parametrize(
    "text", ["{{.ID}}", '{{ date "2006" .Created }}', "{{ date_time }}", "{{ results }}", "# {{ date }}"]
)
def test_other_braces_in_shell_text_stay(text):
    assert not review(f"jobs: {{a: {{shell: '{text}'}}}}").warnings


def test_another_tool_s_braces_and_free_text_stay():
    assert review(
        "commands: {a: {description: 'for {{ date }}', run: [docker, ps, '--format={{.ID}}']}}"
    ).given


def test_the_interpreter_of_the_first_line_is_looked_for(system):
    with pytest.raises(BadInput, match="'no-such' is not on the PATH"):
        system.apply('jobs: {a: {shell: "#!/usr/bin/env no-such\\nx"}}')


@pytest.mark.parametrize("work", ["steps: [{program: 'work:ok'}]", "members: {m: {program: 'work:ok'}}"])
def test_a_misspelt_parameter_for_several_steps(system, work):
    with pytest.raises(BadInput, match=r"no step takes the parameter 'vaule'\. Did you mean 'value'"):
        system.apply(f"jobs: {{a: {{params: {{vaule: 1}}, {work}}}}}")


def test_vars_reach_stdin_and_cwd_and_a_task_has_its_interpreter(system):
    (system.folder / "out").mkdir()
    system.write("a.csv", "name\nx\n")
    system.write("out/go", "#!/bin/sh\ncat\n").chmod(0o755)
    system.apply(r"""
        vars: {out: out, text: hello}
        jobs: {a: {run: ./go, cwd: "{{ vars.out }}", stdin: "{{ vars.text }}"}}
        trees:
          t:
            activities:
              a:
                tasks: {csv: a.csv}
                stdin: "{{ vars.text }} {{ params.name }}"
                shell: "#!/usr/bin/awk -f\n{ print $0 ENVIRON[\"NIGHTRUN_PARAM_NAME\"] > \"said\" }"
    """)
    run = system.client.start("a")
    system.client.tree_execute(system.client.tree_create("t"))
    system.start()
    system.settle()
    assert (system.client.spool(run), (system.folder / "said").read_text()) == (b"hello", "hello xx\n")
