"""Templates in a recipient's subject."""

import pytest

from nightrun.lifecycle.subjects import fill_subject
from nightrun.model.errors import BadInput
from nightrun.model.job import Definition, Job
from nightrun.model.state import RunState


def job(subject, work="run: echo list"):
    recipient = f'{{email: "{{{{ vars.to }}}}", subject: "{subject}", when: ended}}'
    return f"vars: {{to: a@example.com, system: TEST}}\njobs: {{a: {{{work}, recipients: [{recipient}]}}}}"


def test_a_subject_reads_the_date_vars_and_parameters(system, post):
    work = "run: echo list, params: {year: '{{ date.year }}', who: x}"
    system.apply(job("[{{ vars.system }}] {{ date }} {{ params.year }} {{ params.who }}", work))
    system.client.set_var("system", "PROD")
    post.run("a", {"who": "{{ date }}\r\nBcc: e@example.com"})
    (mail,) = post.deliver()
    assert mail["Subject"].startswith("[PROD] 2027-03-01 2027 {{ date }}")
    assert (mail["Subject"].isprintable(), mail["Bcc"], mail.addresses) == (True, None, ["a@example.com"])


def test_a_subject_reads_results_and_survives_a_missing_value(system, post):
    system.apply("""
        jobs:
          a:
            members:
              m: {program: "work:ok", params: {value: seven}}
              n:
                start: {after: m}
                run: echo list
                recipients: [{email: a@example.com, subject: "{{ results.m }} and {{ results.m.rows }}"}]
    """)
    post.run("a")
    assert post.subjects() == ["seven and {{ results.m.rows }}"]


def test_a_subject_reads_its_own_steps_and_its_predecessor(system, post):
    system.apply("""
        jobs:
          first: {program: "work:ok", params: {value: loaded}}
          a:
            start: {after: first}
            steps: [{name: count, shell: 'echo list; echo rows=007 >> "$NIGHTRUN_RESULT"'}]
            recipients: [{email: a@example.com, subject: "{{ results.count.rows }} {{ results.first }}"}]
    """)
    post.run("first")
    assert post.subjects() == ["007 loaded"]


@pytest.mark.parametrize("subject", ["{{ vars.none }}", "{{ results.none }}", "{{ event.path }}", "a {{ b"])
@pytest.mark.databases("sqlite")
def test_a_subject_that_cannot_be_filled_in_is_refused(system, post, subject):
    with pytest.raises(BadInput, match=r"recipient 1: (template|it reads the result)"):
        system.apply(job(subject))


@pytest.mark.parametrize("subject", ["a {{ b", "{{ .Name }}", "{{ customer }}"])
def test_stored_braces_that_are_no_template_go_out_as_they_are(subject):
    run = RunState(1, "a", 1, "C", "ada", 0, due=0, date="2027-03-01")
    definition = Definition(name="a", job=Job(run="true"), zone="UTC", saved=True)
    assert fill_subject(None, run, definition, subject) == subject
