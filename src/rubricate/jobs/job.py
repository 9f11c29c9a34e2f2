"""The resumable runner that `grade`, `explain` and `feedback` share."""

import logging
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import TypeAdapter

from rubricate.jobs.cluster import compute_on_cluster
from rubricate.jobs.store import JobStore
from rubricate.jobs.tasks import AnswerBatch, BatchRunner, JobTask, ResultT
from rubricate.models.device_check import check_device
from rubricate.platform.answers import Answer
from rubricate.platform.errors import OutputError
from rubricate.platform.io.filesystem import write_atomically
from rubricate.platform.io.formats.excel import MAX_XLSX_ROWS
from rubricate.platform.io.manifest import compute_model_digest
from rubricate.platform.io.overwrite import allow_overwrite
from rubricate.platform.io.writers import check_output
from rubricate.platform.progress import Progress

if TYPE_CHECKING:
    from rubricate.grader import Grader

STORE_FILENAME = "ledger.sqlite"

log = logging.getLogger("rubricate")


class Job(Sequence[ResultT]):
    """A task over any number of answers, which resumes if it was interrupted.

    >>> with Job(Grading(), "model", "grades.csv") as job:
    ...     job.run(stream_answers("answers.csv"))
    ...     flagged = [grade.id for grade in job if grade.review]

    After `run`, the job is a sequence of its results, which it reads from a working directory next
    to `out`. Leaving the block deletes that directory, unless an exception leaves work to resume.

    Args:
        task: `Grading`, `Explaining` or `Drafting`.
        model: The directory of a saved model.
        out: The output file. Without one, the job cannot resume.
        device: Where the model runs, as in `Grader.load`. On a cluster, each worker resolves it,
            and this process uses its CPU. A job can resume on another device.
        force: Replace `out` even if it is not an unedited output.

    Attributes:
        grader: The loaded model. Set by `run`.
    """

    grader: "Grader"
    _work_directory: Path

    def __init__(
        self,
        task: JobTask[ResultT],
        model: str | Path,
        out: str | Path | None = None,
        *,
        device: str | None = None,
        force: bool = False,
    ) -> None:
        self._task: JobTask[ResultT] = task
        self._model_directory = Path(model)
        self._output_path = None if out is None else Path(out)
        self._device = device
        self._force = force
        self._result_adapter: TypeAdapter[ResultT] = TypeAdapter(task.result_type)
        if self._output_path:
            with allow_overwrite(force):
                check_output(self._output_path, task.output_suffixes)

    def __enter__(self) -> Self:
        if self._output_path:
            # The name omits the output's suffix, so that a job can resume with another format.
            name = f"{self._output_path.stem}.rubricate-{self._task.command_name}"
            self._work_directory = self._output_path.resolve().with_name(name)
        else:
            self._work_directory = Path(tempfile.mkdtemp(prefix="rubricate-"))
        try:
            self._work_directory.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise OutputError(f"Cannot write {self._output_path}: {error.strerror}.") from error
        with self._translate_store_errors():
            self._store = JobStore(self._work_directory / STORE_FILENAME)
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *_: object) -> None:
        is_resumable = bool(exception_type and self._output_path)
        with suppress(sqlite3.Error):
            is_resumable = is_resumable and self._store.count_results() > 0
        self._store.close()
        if is_resumable:
            log.warning(
                f"Partial results are saved in {self._work_directory}, which holds students' "
                "text. Run the same command to resume, or delete that directory."
            )
        else:
            shutil.rmtree(self._work_directory)

    def run(
        self,
        answers: Iterable[Answer],
        *,
        before: Iterable[Answer] | None = None,
        cluster: str | None = None,
        progress: Progress | None = None,
    ) -> None:
        """Validate the whole input, compute the missing results, and write `out`.

        Args:
            answers: The input, which is iterated once.
            before: Previous versions of the answers, matched by id and item, for `Drafting`.
            cluster: The address of a Dask scheduler. By default, batches run in this process.
            progress: Called with the stage name, the completed count and the total.

        Raises:
            RubricateError: The input, the model or an option is invalid, the cluster fails, the
                results cannot be stored, or `out` has been edited. `out` is left unchanged.
        """
        task, store, output_path = self._task, self._store, self._output_path
        # A cluster's client only validates and writes, so it need not have the workers' device.
        local_device = "cpu" if cluster else self._device
        check_device(local_device)
        model_digest = compute_model_digest(self._model_directory)
        with self._translate_store_errors():
            store.insert_answers(answers, before)
            if output_path and output_path.suffix.lower() == ".xlsx" and len(self) > MAX_XLSX_ROWS:
                raise OutputError(
                    f"{len(self):,} rows do not fit in a workbook, whose limit is "
                    f"{MAX_XLSX_ROWS:,}. Write a .csv file."
                )

            from rubricate.grader import Grader

            self.grader = Grader.load(self._model_directory, local_device)
            # A dry run on one blank answer per item raises early for an invalid item or option.
            item_ids = [grade.item for grade in self.grader.grade(store.probe_answers)]
            run_batch = task.create_runner(self.grader, local_device)
            probes_by_item = dict(zip(item_ids, store.probe_answers, strict=True))
            run_batch(AnswerBatch(list(probes_by_item.values())), None)

            store.deduplicate_answers(item_ids, task.depends_on_id)
            store.discard_stale_results(f"{version('rubricate')} {model_digest} {task!r}")
            self._compute_pending(run_batch, model_digest, cluster, progress or (lambda *_: None))
            if output_path:
                self._write_output(output_path)

    def _write_output(self, output_path: Path) -> None:
        # Staged in the working directory, so that a crash leaves students' text only there.
        staged_path = self._work_directory / output_path.name
        answer_columns = self._store.iter_answer_columns()
        with allow_overwrite(True):  # An interrupted run may have left a staged file.
            self._task.write_output(self, staged_path, self.grader, answer_columns)
        with allow_overwrite(self._force), write_atomically(output_path) as temporary_path:
            staged_path.replace(temporary_path)

    def _compute_pending(
        self,
        run_batch: BatchRunner[ResultT],
        model_digest: str,
        scheduler_address: str | None,
        progress: Progress,
    ) -> None:
        task, store = self._task, self._store
        completed_count, total_count = store.count_results(), store.distinct_count
        if total_count < len(self):
            log.info(f"Distinct answers, each computed once: {total_count:,} of {len(self):,}.")
        if completed_count:
            log.info(f"Resuming, with {completed_count:,} of {total_count:,} done.")

        def report_progress(_: str = "", completed_in_batch: float = 0, __: float = 0) -> None:
            progress(task.stage_name, completed_count + completed_in_batch, total_count)

        report_progress()
        batches = store.iter_pending_batches(task.batch_size)
        if scheduler_address:
            batch_results = compute_on_cluster(
                scheduler_address,
                task,
                batches,
                model_directory=self._model_directory.resolve(),
                model_digest=model_digest,
                device=self._device,
            )
        else:
            batch_results = (
                (indices, run_batch(batch, report_progress)) for indices, batch in batches
            )
        with closing(batch_results):
            for indices, results in batch_results:
                store.save_results(dict(zip(indices, map(self._dump_result, results), strict=True)))
                completed_count += len(indices)
                report_progress()

    @contextmanager
    def _translate_store_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise OutputError(
                    f"Another run is using {self._work_directory}. Wait for it to finish, or pass "
                    "a different --out."
                ) from error
            raise OutputError(
                f"Cannot store the job's results in {self._work_directory}: {error}. No output was "
                "changed. Free disk space and run it again, or delete that directory to restart."
            ) from error

    def __len__(self) -> int:
        return self._store.answer_count

    def __iter__(self) -> Iterator[ResultT]:
        return (self._load_result(*row) for row in self._store.iter_results())

    def __getitem__(self, index: Any) -> Any:
        selection = range(len(self))[index]
        if isinstance(selection, range):
            return [self[answer_index] for answer_index in selection]
        return self._load_result(*self._store.get_result(selection))

    def _dump_result(self, result: ResultT) -> bytes:
        # Duplicate answers share a stored result, so it has no id.
        return self._result_adapter.dump_json(self._task.replace_source(result, "", {}))

    def _load_result(self, answer_id: str, columns: dict[str, Any], result_json: bytes) -> ResultT:
        result = self._result_adapter.validate_json(result_json)
        return self._task.replace_source(result, answer_id, columns)
