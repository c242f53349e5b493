"""Variables that an interpreter reads only as it starts have their effect on a program."""

import subprocess
import sys
from contextlib import closing

import pytest
from pool_driver import Driver

from nightrun.programs.isolated import Inspector, ModuleFault

SEEDED = {"PYTHONHASHSEED": "7"}
HASH = int(subprocess.check_output([sys.executable, "-c", "print(hash('a'))"], env=SEEDED))


@pytest.mark.parametrize("job", [{}, {"python": sys.executable}])
def test_python_s_own_variables_count_and_the_process_stays_warm(driver, job):
    program = driver.program("return hash('a'), os.environ['PYTHONHASHSEED'], os.getpid()")
    first, second = (driver.run(program=program, env=SEEDED, **job).result for _ in range(2))
    assert first == second == [HASH, "7", first[2]]
    assert driver.run(program=program, env={"PYTHONHASHSEED": "8"}, **job).result[0] != HASH
    warned = driver.call("import warnings; warnings.warn('old')", env={"PYTHONWARNINGS": "error"}, **job)
    assert warned.failure == "UserWarning: old"


@pytest.mark.skipif(sys.platform != "linux", reason="it looks into /proc")
def test_the_loader_s_search_path_counts_from_the_step_s_folder(driver):
    library = next(line.split()[-1] for line in open("/proc/self/maps") if "/libm.so" in line)  # noqa: SIM115
    (driver.home / "work" / "lib").mkdir(parents=True)
    (driver.home / "work" / "lib" / "libown.so").symlink_to(library)
    program = driver.program("import ctypes; ctypes.CDLL('libown.so')")
    assert driver.run(program=program, cwd="work", env={"LD_LIBRARY_PATH": "lib"}).result is None
    assert "libown.so" in driver.run(program=program, cwd="work").failure


def test_a_job_s_import_path_comes_before_the_instance_s(tmp_path):
    for folder, names in {"ours": ("both", "only_ours"), "work/lib": ("both",)}.items():
        (tmp_path / folder).mkdir(parents=True)
        for name in names:
            (tmp_path / folder / f"{name}.py").write_text(f"FOLDER = {folder!r}")
    driver = Driver(tmp_path, environment={"PYTHONPATH": str(tmp_path / "ours")})
    with closing(driver.pool):
        body = "import both, only_ours; return both.FOLDER, os.environ['PYTHONPATH']"
        assert driver.call(body, cwd="work", env={"PYTHONPATH": "lib"}).result == ["work/lib", "lib"]


def test_a_value_that_python_refuses_is_named_and_a_secret_one_is_masked(driver):
    run = driver.call("pass", env={"PYTHONHASHSEED": "many"})
    assert "Check PYTHONHASHSEED in `env`" in run.failure
    assert "PYTHONHASHSEED must be" in run.log
    assert "holds NUL" in driver.call("pass", env={"PYTHONPATH": "\0"}).failure
    assert "'***'" in driver.call("pass", env={"PYTHONWARNINGS": {"from_env": "TOKEN"}}).log


def test_the_inspector_imports_alike(tmp_path):
    (tmp_path / "work.py").write_text(
        "import nightrun\n@nightrun.program\ndef main(n: int = hash('a')): pass"
    )
    with closing(Inspector(tmp_path)) as inspector:
        refused, seeded, plain = (
            inspector.inspect(["work:main"], env, tmp_path)["work:main"]
            for env in ({"PYTHONHASHSEED": "many"}, SEEDED, {})
        )
    assert isinstance(refused, ModuleFault)
    assert "PYTHONHASHSEED must be" in refused
    assert seeded.parameters[0].default == HASH != plain.parameters[0].default
