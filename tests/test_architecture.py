"""Which modules may import which, read from the source. Imports in functions and under TYPE_CHECKING count too."""

import ast
import graphlib
import re
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ("pipeline", "transforms")
MAY_IMPORT_BEAM = ("transforms.beam", "pipeline.beam", "pipeline.runners")


def read_imports(root, packages):
    """For each module, the modules that it imports."""
    files = {}
    for package in packages:
        for path in (root / package).rglob("*.py"):
            name = ".".join(path.relative_to(root).with_suffix("").parts)
            files[name.removesuffix(".__init__")] = path
    return {module: set(imported_by(path, files)) - {module} for module, path in files.items()}


def imported_by(path, modules):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in modules else node.module


def is_within(module, package):
    return module == package or module.startswith(f"{package}.")


def between_parts(imports, package):
    """The imports between the folders and modules that lie directly in the package."""
    depth = package.count(".") + 2
    graph = defaultdict(set)
    for module, targets in imports.items():
        for target in targets:
            if module.startswith(f"{package}.") and target.startswith(f"{package}."):
                part, target_part = (".".join(name.split(".")[:depth]) for name in (module, target))
                if part != target_part:
                    graph[part].add(target_part)
    return graph


def find_cycle(graph):
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return " imports ".join(reversed(error.args[1]))
    return None


IMPORTS = read_imports(ROOT, PACKAGES)


@pytest.mark.parametrize("package", PACKAGES)
def test_no_cycle_between_modules(package):
    # `pipeline` itself holds only the version, and names that it imports on demand.
    graph = {module: targets - {"pipeline"} for module, targets in IMPORTS.items() if is_within(module, package)}
    assert find_cycle(graph) is None


@pytest.mark.parametrize("package", PACKAGES)
def test_no_cycle_between_folders(package):
    assert find_cycle(between_parts(IMPORTS, package)) is None


def importers_of(package):
    return {module for module, targets in IMPORTS.items() if any(is_within(target, package) for target in targets)}


def test_transforms_never_imports_pipeline():
    assert {module for module in importers_of("pipeline") if is_within(module, "transforms")} == set()


def test_only_the_beam_modules_import_beam():
    importers = importers_of("apache_beam")
    assert "transforms.beam" in importers
    for module in importers:
        assert any(is_within(module, allowed) for allowed in MAY_IMPORT_BEAM), module


def test_hidden_cycles_are_found(tmp_path):
    sources = {
        "top.py": "from made.folder import first",
        "folder/first.py": "if TYPE_CHECKING:\n    import made.folder.second",
        "folder/second.py": "def late():\n    from made.folder.first import name",
        "folder/third.py": "import made.top",
    }
    (tmp_path / "made/folder").mkdir(parents=True)
    for name, source in sources.items():
        (tmp_path / "made" / name).write_text(source)
    imports = read_imports(tmp_path, ["made"])
    assert set(find_cycle(imports).split(" imports ")) == {"made.folder.first", "made.folder.second"}
    assert set(find_cycle(between_parts(imports, "made")).split(" imports ")) == {"made.top", "made.folder"}


def test_imports_follow_the_order_of_the_architecture_page():
    listing = (ROOT / "docs/architecture.md").read_text().partition("\npipeline/")[2].partition("\ntransforms/")[0]
    names = re.findall(r"(?<=  )(\w+)(?:/|\.py)(?= )", listing)
    place = {f"pipeline.{name}": number for number, name in enumerate(names)}
    for part, targets in between_parts(IMPORTS, "pipeline").items():
        if part != "pipeline.__main__":
            assert all(place[target] < place[part] for target in targets), part
