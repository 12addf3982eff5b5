"""Everything that a run depends on, as one value that every stage carries."""

import glob
import os
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Self

import luigi
from pydantic import BaseModel, ConfigDict, field_validator

import rulerec
from rulerec.ingest.readers.layout import JOURNALS, database_kind, dataset_files, home_of, is_url
from rulerec.settings import Settings
from rulerec.support.errors import InputError
from rulerec.support.files import latest_whole
from rulerec.workflow.output.folder import checksum, hash_of, stages_of
from rulerec.workflow.output.forgotten import Forgotten
from rulerec.workflow.stages import Window

if TYPE_CHECKING:
    from rulerec.explain.curation import EditedRules
    from rulerec.model.recommender import Recommender


class Job(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    dataset: str | Path
    """A path, or a database's URL without its password. Text comes first, or pydantic would make a URL a path."""
    output: Path
    settings: Settings
    rules: Path | None
    overrides: Path | None = None
    cluster: str
    dataset_checksum: str = ""
    rules_checksum: str = ""
    factors_checksum: str = ""
    overrides_checksum: str = ""
    model_checksum: str = ""
    """The checksum of the published model that a refresh starts from."""
    window: Window | None = None
    """In a backtest, the time on which this run is tested."""
    compared: "tuple[Job, ...]" = ()
    """Other runs, whose evaluations a stage of this one sets side by side."""

    @field_validator("dataset")
    @classmethod
    def _path_unless_url(cls, dataset: Path | str) -> Path | str:
        return dataset if is_url(dataset) else Path(dataset)

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    def check_paths(self) -> None:
        dataset = Path(self.dataset).resolve()
        output = self.output.resolve()
        if dataset == output or any(map(dataset.is_relative_to, (stages_of(output), output / "model"))):
            raise InputError(
                f"The output would be written over the dataset in {self.dataset}. "
                f"Give --output a folder of its own, such as {Path(self.dataset, 'output')}."
            )
        if output.is_file():
            raise InputError(f"--output {self.output} is a file. Give a folder.")
        if self.rules and not self.rules.is_file():
            raise InputError(f"--rules {self.rules}: there is no such file. Give an edited copy of rules.csv.")
        if self.overrides and not self.overrides.is_file():
            raise InputError(f"--overrides {self.overrides}: there is no such file.")

    def with_checksums(self) -> Self:
        checksums = {"dataset_checksum": self._of_dataset(), "rules_checksum": self._of_rules()}
        if self.overrides:  # one may end on a date, so their checksum lasts a day
            checksums["overrides_checksum"] = f"{checksum(self.overrides, self.output)} {date.today()}"
        return self.with_settings(self.settings).model_copy(update=checksums)

    def with_settings(self, settings: Settings) -> Self:
        """The file of a model that is named as `FILE.py:NAME` counts among its inputs."""
        file = Path(settings.model.rpartition(":")[0])
        of_file = checksum(file, self.output) if file.is_file() else ""
        return self.model_copy(update={"settings": settings, "factors_checksum": of_file})

    def unedited(self) -> Self:
        return self.model_copy(update={"rules": None, "rules_checksum": ""})

    def confirm_dataset(self) -> None:
        """Raise if the files changed while they were read, since the result would be cached under a wrong checksum.

        A database is not checked: a live one always has newer rows, which change the next run's checksum anyway.
        """
        if isinstance(self.dataset, str) or any(map(database_kind, dataset_files(self.dataset, self.settings.data))):
            return
        if self._of_dataset() != self.dataset_checksum:
            raise InputError(f"{self.dataset} changed while it was being read. Run the command again.")

    def edited_rules(self) -> "EditedRules | None":
        from rulerec.explain.curation import read_rules

        edited = read_rules(self.rules) if self.rules else None
        if self._of_rules() != self.rules_checksum:
            raise InputError(f"{self.rules} changed during the run. Run the command again.")
        return edited

    def published_model(self) -> "Recommender":
        folder = latest_whole(self.output / "model")
        model = rulerec.load(folder, self.settings.device)
        if checksum(folder, self.output) != self.model_checksum:
            raise InputError(f"{self.output / 'model'} changed during the run. Run the command again.")
        return model

    def passed_over(self) -> list[str]:
        """The files that reading does not even open.

        For a dataset of one file, only files whose names begin like its name count.
        """
        if isinstance(self.dataset, str):
            return []
        if self.dataset.is_dir():
            near = self.dataset.glob("[!.~]*")
        else:
            near = self.dataset.parent.glob(glob.escape(self.dataset.name.partition(".")[0]) + "*")
        opened = dataset_files(self.dataset, self.settings.data)
        return [
            path.name for path in near if path.is_file() and path not in opened and not path.name.endswith(JOURNALS)
        ]

    def _of_dataset(self) -> str:
        """The rows that are read also depend on who has been forgotten."""
        forgotten = Forgotten(self.output / "model").hashes
        return hash_of([self._of_export(), sorted(forgotten)]) if forgotten else self._of_export()

    def _of_export(self) -> str:
        if isinstance(self.dataset, str):
            from rulerec.ingest.readers.reading import rows_checksum

            return rows_checksum(self.dataset, self.settings.data)
        ours = [path.resolve() for path in (self.rules, self.overrides) if path]  # they may lie among its files
        files = [path for path in dataset_files(self.dataset, self.settings.data) if path.resolve() not in ours]
        return hash_of({os.path.relpath(path, home_of(self.dataset)): checksum(path, self.output) for path in files})

    def _of_rules(self) -> str:
        return checksum(self.rules, self.output) if self.rules else ""


class JobParameter(luigi.Parameter[Job]):
    def parse(self, x: str) -> Job:
        return Job.model_validate_json(x)

    def serialize(self, x: Job) -> str:
        return x.model_dump_json(exclude_unset=True)
