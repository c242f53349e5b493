"""What a forced restart mails."""


def test_the_output_of_a_kept_step_that_has_moved_is_mailed_too(system, post):
    job = "jobs: {a: {recipients: [{email: a@example.com}], steps: [%s]}}"
    system.apply(job % "{run: echo kept}, {run: 'false'}")
    first = post.run("a")
    system.clock.advance(minutes=1)
    system.apply(job % "{run: echo added}, {run: echo kept}, {run: echo last}")
    system.client.restart(first, force=True)
    system.settle()
    (mail,) = post.deliver()
    assert mail.text.split() == ["kept", "added", "last"]
