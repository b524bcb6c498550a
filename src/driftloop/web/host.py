"""What the pages need from the server that hosts them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime

from driftloop.errors import InputError
from driftloop.report.links import Links
from driftloop.store.database import Database
from driftloop.store.monitors import Monitors


@dataclass(frozen=True)
class Auth:
    """FastAPI dependencies that say who is asking and what they may do. Those about a DAG read the path's `dag_id`."""

    require_login: Callable[..., None]
    require_view_access: Callable[..., None]
    require_edit_access: Callable[..., None]
    may_edit: Callable[..., bool]
    user_name: Callable[..., str]
    visible_dag_ids: Callable[..., Collection[str]]


@dataclass(frozen=True)
class Host:
    """The server that hosts the pages: its logins, its addresses, its DAGs and the store."""

    auth: Auth
    root_path: str  # where the pages are mounted
    public_netloc: str  # the host and port that browsers use, or empty if the server does not know them
    dag_prefix: str  # a monitor's DAG id is this followed by the monitor's name
    database: Callable[[], Database]  # called for each request, so that a store that is down fails only that request
    run_clock: Callable[[str, str], datetime | None]  # from a DAG id and a run id; None if there is no such run

    def monitor_name(self, dag_id: str) -> str:
        """The name of the monitor that a DAG runs, which must have run at least once."""
        name = dag_id.removeprefix(self.dag_prefix)
        if name == dag_id or Monitors(self.database(), name).get() is None:
            raise InputError(f"{dag_id} has no results; if it is a monitor's DAG, run it first")
        return name

    def links(self, dag_id: str) -> Links:
        """The addresses of the pages of a monitor's DAG."""
        return Links(fleet=f"{self.root_path}/", monitor=f"{self.root_path}/dags/{dag_id}")
