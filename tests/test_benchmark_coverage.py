"""The growth benchmark's steps are for operations, commands, routes and pages that exist. Nothing is run here."""

import ast
from pathlib import Path

from benchmarks.growth import cases
from benchmarks.growth.cases.sizes import USUAL_SIZES
from benchmarks.growth.catalog import CLI, EXCLUDED, Target, offered, target_at, targets_of

TREES = [ast.parse(path.read_text()) for path in Path(cases.__file__).parent.glob("*.py")]


def targets_in(call):
    match ast.unparse(call.func), call.args:
        case (("sweep.look" | "via"), [ast.Constant(operation), *_]):
            return targets_of(operation).values()
        case "sweep.command", [ast.Constant(name), *_]:
            return [Target(CLI, name)]
        case (("sweep.get" | "sweep.post") as method, [ast.Constant(path), *_]):
            return [target_at(method.removeprefix("sweep.").upper(), path)]
        case "Target", [ast.Name("CLI"), ast.Constant(name)]:
            return [Target(CLI, name)]
    return []


def test_no_step_is_for_what_is_gone():
    calls = [node for tree in TREES for node in ast.walk(tree) if isinstance(node, ast.Call)]
    timed = {target for call in calls for target in targets_in(call)}
    assert timed
    assert timed | set(EXCLUDED) <= set(offered())


def test_every_case_is_run():
    functions = [node for tree in TREES for node in tree.body if isinstance(node, ast.FunctionDef)]
    written = {each.name for each in functions if [arg.arg for arg in each.args.args] == ["sweep", "size"]}
    assert {name for name in written if name[0] != "_"} == {case.__name__ for case in USUAL_SIZES}
