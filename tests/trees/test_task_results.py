"""A task that is a command gives its result in $NIGHTRUN_RESULT."""


def test_each_task_has_its_own_result_within_the_limit_for_tasks(system, trees):
    system.write("widths.csv", "n\n3\n70000\n1\n")
    shell = 'printf a=%0*d "$NIGHTRUN_PARAM_N" 7 >> "$NIGHTRUN_RESULT"'
    tree = trees.create(f"pad: {{shell: '{shell}', tasks: {{csv: widths.csv}}}}")
    system.start()
    trees.run(tree, keep_alive=True)
    first, large, last = trees.client.tree_tasks(tree, "pad")
    assert (first.result, last.result) == ({"a": "007"}, {"a": "7"})
    assert "65,536 bytes" in large.message
