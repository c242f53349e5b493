"""Finding the programs in a home. Files are only read, so that those that mark none need not be imported."""

import ast
import os
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from nightrun.model.limits import FILE_BYTES
from nightrun.model.values import clean_text

_MODULE_PART = re.compile(r"[\w-]+").fullmatch
_NOT_THE_USERS = ("__pycache__", "site-packages", "node_modules")
_ENVIRONMENT_SIGNS = ("pyvenv.cfg", "conda-meta")


def discover_programs(home: Path) -> tuple[list[str], dict[str, str]]:
    """The programs' names, and by module why a file cannot be parsed."""
    names: list[str] = []
    faults: dict[str, str] = {}
    for file in _source_files(home):
        relative = file.relative_to(home)
        module = ".".join(relative.with_suffix("").parts).removesuffix(".__init__")
        try:
            if file.stat().st_size <= FILE_BYTES:
                names += [f"{module}:{function}" for function in _marked_functions(file.read_bytes())]
        except SyntaxError as error:
            faults[module] = clean_text(f"{relative}:{error.lineno or 1}: SyntaxError: {error.msg}")
        except (OSError, ValueError, RecursionError) as error:
            faults[module] = clean_text(f"{relative} cannot be read: {error}")
    return sorted(names), faults


def is_in_home(home: Path | None, program: str) -> bool:
    """Whether a file of the home marks this program. Nothing is imported to find out."""
    module, _, function = program.partition(":")
    *packages, last = names = module.split(".")
    if home is None or not all(map(_MODULE_PART, names)):
        return False
    folder = str(home)
    for name in packages:
        if not _is_users_folder(folder, name):
            return False
        folder = os.path.join(folder, name)
    # A package comes before a module of its name, as in an import.
    for file in (os.path.join(folder, last, "__init__.py"), os.path.join(folder, f"{last}.py")):
        try:
            found = os.stat(file)
            return found.st_size <= FILE_BYTES and function in _marked_in(
                file, found.st_ctime_ns, found.st_size
            )
        except (FileNotFoundError, NotADirectoryError):
            continue
        except (OSError, SyntaxError, ValueError, RecursionError):
            break
    return False


@lru_cache(maxsize=256)
def _marked_in(file: str, *_stamp: int) -> frozenset[str]:
    return frozenset(_marked_functions(Path(file).read_bytes()))


def _is_users_folder(parent: str, name: str) -> bool:
    return (
        bool(_MODULE_PART(name))
        and name not in _NOT_THE_USERS
        and not any(os.path.exists(os.path.join(parent, name, sign)) for sign in _ENVIRONMENT_SIGNS)
    )


def _source_files(home: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(home):
        folders[:] = [name for name in folders if _is_users_folder(folder, name)]
        for file in (Path(folder, name) for name in files if name.endswith(".py")):
            if _MODULE_PART(file.stem) and file.stem != "__main__" and os.path.isfile(file):
                yield file


def _marked_functions(source: bytes) -> Iterator[str]:
    if b"nightrun" not in source or b"program" not in source:
        return
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(source)
    statements = list(_top_level(tree))
    decorators = set()
    for node in statements:
        if isinstance(node, ast.Import):
            decorators |= {
                f"{each.asname or each.name}.program" for each in node.names if each.name == "nightrun"
            }
        elif isinstance(node, ast.ImportFrom) and node.module == "nightrun":
            decorators |= {each.asname or "program" for each in node.names if each.name in ("program", "*")}
    for node in statements:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                if any(ast.unparse(each).removesuffix("()") in decorators for each in node.decorator_list):
                    yield node.name
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call(func=called, args=[_])):
                if ast.unparse(called) in decorators:
                    yield name


def _top_level(node: ast.AST) -> Iterator[ast.AST]:
    """The statements that an import runs, also those under `if` and `try`."""
    for child in ast.iter_child_nodes(node):
        yield child
        is_script_part = isinstance(child, ast.If) and "__main__" in ast.unparse(child.test)
        if isinstance(child, ast.If | ast.Try | ast.ExceptHandler | ast.With) and not is_script_part:
            yield from _top_level(child)
