"""`plan` imports a program as its run will."""

JOB = """
    jobs:
      billing:
        program: billing:invoices
        env: {PYTHONPATH: lib}
        parallel: {at_once: 2, split: customer, worklist: {csv: keys.csv}}
"""
PROGRAM = """
    import nightrun, shared

    @nightrun.program
    def invoices(customer: nightrun.Selection[int]): ...
"""


def test_a_test_run_has_the_job_s_import_path(home, cli):
    (home.folder / "lib").mkdir()
    home.write("lib/shared.py", "")
    home.write("billing.py", PROGRAM)
    home.write("keys.csv", "customer\n7\n8\n")
    cli("apply", home.write("jobs.yaml", JOB))
    assert len(home.client.plan("billing").sub_jobs) == 2
