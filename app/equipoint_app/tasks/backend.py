"""What a task works with: the settings, the store and the jobs."""

from equipoint.errors import Conflict, NotFound
from equipoint.recipes.point_set import PointSet
from equipoint.studies.ledger import Ledger
from equipoint_app.settings import Settings
from equipoint_worker.queue.jobs import Jobs
from equipoint_worker.queue.study_jobs import StudyJobs
from equipoint_worker.store.connection import connect
from equipoint_worker.store.records import SampleRecord
from equipoint_worker.store.samples import Store, finished
from equipoint_worker.store.studies import Studies


class Backend:
    def __init__(self, settings: Settings, url: str) -> None:
        self.settings = settings
        self.store = Store(connect(url), settings.store_bytes)
        self.jobs = Jobs(self.store, settings.max_queued)
        self.studies, self.study_jobs = Studies(self.store), StudyJobs(self.jobs)

    def make_room(self, stored_bytes: int) -> None:
        """Called before a set or a large table is read. A process of the pool raises its limit on memory here."""

    def begin_fit(self) -> None:
        """Called before a study is fitted. A process of the pool moves the task to the queue of fits here."""

    def load(self, record: SampleRecord) -> PointSet:
        self.make_room(record.loaded_size)
        return self.store.load(record)

    def sample(self, sample_id: str) -> PointSet:
        return self.load(finished(sample_id, self.store.record(sample_id)))

    def named(self, field: str, sample_id: str) -> PointSet:
        """Load the sample that a request's field names."""
        try:
            return self.sample(sample_id)
        except (NotFound, Conflict) as error:
            raise type(error)(error.detail, field) from None

    def ledger(self, study_id: str, whole: bool = False) -> Ledger:
        """`whole` says that the task will read all of the study."""
        if whole:
            self.make_room(self.studies.size(study_id))
        return Ledger(self.studies.storage(study_id), max_work=self.settings.max_work, on_fit=self.begin_fit)
