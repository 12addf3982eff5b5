"""The questions that a model answers. Any file here that defines a `TASK` is trained, stored and measured."""

from importlib import import_module
from pkgutil import iter_modules

from rulerec.tasks.task import Task

_modules = (import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__))
TASKS: dict[str, Task] = {
    task.name: task
    for task in sorted((module.TASK for module in _modules if hasattr(module, "TASK")), key=lambda task: task.place)
}
MAIN_TASK = next(iter(TASKS))
PAGES = {name: task for name, task in TASKS.items() if task.is_page}
