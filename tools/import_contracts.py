"""The rule for import-linter that keeps each package behind its public interface."""

from pathlib import Path

from grimp import ImportGraph
from importlinter import Contract, ContractCheck, output

ROOT = Path(__file__).parent.parent


class PublicInterfaceContract(Contract):
    """A package may import from another one only through a folder that lists its names in `__init__.pyi`."""

    def check(self, graph: ImportGraph, verbose: bool) -> ContractCheck:
        modules = [name for name in graph.modules if name.startswith("station.") and name != "station.__main__"]
        hidden = [
            (importer, imported)
            for imported in modules
            if not ROOT.joinpath(*imported.split("."), "__init__.pyi").is_file()
            for importer in graph.find_modules_that_directly_import(imported)
            if importer != "station.__main__" and importer.split(".")[1] != imported.split(".")[1]
        ]
        return ContractCheck(kept=not hidden, metadata={"hidden": sorted(hidden)})

    def render_broken_contract(self, check: ContractCheck) -> None:
        for importer, imported in check.metadata["hidden"]:
            output.print_error(f"{importer} imports {imported}. List the name in the folder's __init__.pyi instead.")
