"""One monitor's repositories in the store."""

from driftloop.store.baselines import Baselines
from driftloop.store.database import Database
from driftloop.store.future import FutureResults
from driftloop.store.incidents import Incidents
from driftloop.store.measurements import Measurements
from driftloop.store.monitors import Monitors
from driftloop.store.results import Results
from driftloop.store.retention import Retention
from driftloop.store.retrains import Retrains
from driftloop.store.sent_messages import SentMessages
from driftloop.store.suite_results import SuiteResults
from driftloop.store.validations import Validations
from driftloop.store.views import Views


class Store:
    """Everything that is stored of one monitor."""

    def __init__(self, database: Database, monitor: str) -> None:
        self.database = database
        self.monitors = Monitors(database, monitor)
        self.baselines = Baselines(database, monitor)
        self.measurements = Measurements(database, monitor)
        self.validations = Validations(database, monitor)
        self.suite_results = SuiteResults(database, monitor)
        self.results = Results(database, monitor)
        self.incidents = Incidents(database, monitor)
        self.retrains = Retrains(database, monitor)
        self.sent_messages = SentMessages(database, monitor)
        self.retention = Retention(database, monitor)
        self.future = FutureResults(database, monitor)
        self.views = Views(database, monitor)
