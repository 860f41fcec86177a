"""Imports point down, and importing changes nothing."""

import ast
import subprocess
import sys
from pathlib import Path

import jaxmta

PACKAGE = Path(jaxmta.__file__).parent
FAMILIES = {"attribution", "budget", "delay", "esmm", "mmm"}
HEIGHT = dict.fromkeys(FAMILIES, 1) | {"combine": 2, "report": 3, "cli": 4, "__main__": 5}  # shared modules are at 0
ALLOWED = {("budget", "mmm"), ("esmm", "delay")}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_down():
    edges = {
        (path.relative_to(PACKAGE).parts[0].removesuffix(".py"), name.split(".")[1])
        for path in PACKAGE.rglob("*.py")
        for name in imports(path)
        if name.startswith("jaxmta.") and path != PACKAGE / "__init__.py"
    }
    assert ("budget", "mmm") in edges
    between = {(user, used) for user, used in edges if user != used and used in HEIGHT}
    assert {(user, used) for user, used in between if HEIGHT.get(user, 0) <= HEIGHT[used]} <= ALLOWED


def test_one_file_imports_jaxopt():
    users = [path.name for path in PACKAGE.rglob("*.py") if any(name.startswith("jaxopt") for name in imports(path))]
    assert users == ["solver.py"]


def test_importing_loads_no_family_starts_no_backend_and_sets_no_option():
    script = f"""
import sys, jaxmta
assert not {{"jax", "polars", *("jaxmta." + name for name in {FAMILIES})}} & set(sys.modules)
import jax
before = dict(jax.config.values)
families = [getattr(jaxmta, name) for name in {FAMILIES}]
assert all(jax.config.values[name] == value for name, value in before.items())
jax.config.update("jax_num_cpu_devices", 3)  # refused once a backend has started
print(jax.device_count("cpu"))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "3", done.stderr
