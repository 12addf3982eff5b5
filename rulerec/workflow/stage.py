"""What a stage is: a function, with the settings that it reads and the way in which its result is stored."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal

from rulerec.settings import Settings

MODELS_OWN = "the section named after the model"
STAGES: dict[str, "Stage"] = {}
"""By their functions' names. Importing `rulerec.workflow.stages` fills it."""
BY_TASK: dict[str, "Stage"] = {}
"""These and the pipeline's own. Luigi passes a task on as text, so a stage travels by its name in the pipeline."""


@dataclass(frozen=True)
class Stage:
    function: Callable[..., Any]
    task: str
    """Its name in the pipeline."""
    reads: tuple[str, ...] = ()
    """The settings that the result depends on, by section or as `section.key`, beyond those of earlier stages."""
    only_with_rules: tuple[str, ...] = ()
    """The parameters that are None for a model without mined rules, whose stages then do not run."""
    publishes: tuple[str, ...] = ()
    """The files that the pipeline copies to the top of the output folder."""
    writes: Callable[[Any, Path], None] | None = None
    """Puts the result into a folder, where the serialiser's files are not the ones wanted."""
    inner: str = ""
    """The subfolder that holds the result, if it has one."""
    divides: bool = False
    """Whether its work goes to the cluster, if there is one."""
    without: tuple[Literal["purchases", "lists"], ...] = ()
    """The large tables that the pipeline need not load for it. It still gets the purchases that are marked as test."""
    returns: str = ""
    """The result's class within `rulerec`, which is imported only to load one. Empty for a table."""
    loads_with: Callable[[Path, str, tuple[str, ...]], dict[str, Any]] | None = None
    """From the arguments of `load`, what the serialiser is given in place of reading it."""

    def __post_init__(self) -> None:
        BY_TASK[self.task] = self

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def parameters(self) -> list[str]:
        return list(inspect.signature(self.function).parameters)

    def needs(self, settings: Settings) -> list[str]:
        """The stages whose results this one takes."""
        return [name for name in self.parameters if name in STAGES and not self._skips(name, settings)]

    def settings_read(self, settings: Settings) -> dict[str, Any]:
        """The value of everything in `reads`."""
        values = settings.model_dump(mode="json")
        values["training"]["variant"] = settings.variant  # the default is the same whether named or not
        values[MODELS_OWN] = values.get(settings.model)
        read = {}
        for key in self.reads:
            section, _, name = key.partition(".")
            read[key] = values[section][name] if name else values[section]
        return read

    def run(self, settings: Settings, result_of: Callable[[str], Any], given: Mapping[str, Any]) -> Any:
        """Call the function with the results that it needs, and with what it takes of `given`."""
        outside = {"settings": settings, **given}
        arguments = {name: None if name in STAGES else outside[name] for name in self.parameters}
        return self.function(**arguments | {name: result_of(name) for name in self.needs(settings)})

    def save(self, result: Any, folder: Path) -> None:
        """A CSV file that the stage publishes is the result's table of that name, unless that has no columns."""
        from rulerec.data import serialising
        from rulerec.explain.sheet import write_sheet

        if self.writes:
            self.writes(result, folder)
        elif self.returns:
            serialising.save(result, folder / self.inner)
            for path in map(folder.joinpath, self.publishes):
                if path.suffix == ".csv" and len((table := getattr(result, path.stem)).columns):
                    write_sheet(table, path)
        else:
            serialising.save_table(result, folder / f"{self.name}.parquet")

    def load(self, folder: Path, device: str, without: tuple[str, ...] = ()) -> Any:
        """Read the result back. See the field `without`."""
        from rulerec.data import serialising

        if not self.returns:
            return serialising.load_table(folder / f"{self.name}.parquet")
        given = self.loads_with(folder, device, without) if self.loads_with else {}
        return serialising.load(resolve_name(f"rulerec.{self.returns}"), folder / self.inner, **given)

    def _skips(self, name: str, settings: Settings) -> bool:
        if name == "inferred" and not settings.graph.inferred_associations:
            return True
        return name in self.only_with_rules and not settings.uses_graph_rules


def stage(task: str, **declared: Any) -> Callable[[Callable[..., Any]], Stage]:
    """Declare a function as a stage. The arguments are the fields of `Stage`."""

    def declare(function: Callable[..., Any]) -> Stage:
        STAGES[function.__name__] = Stage(function, task, **declared)
        return STAGES[function.__name__]

    return declare
