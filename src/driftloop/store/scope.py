# OLD-API
from driftloop.store.repository import Repository

Scope = Repository
