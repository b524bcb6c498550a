"""DAGs for Airflow 3. Parsing them opens no database and imports nothing heavy; tasks import as they run."""

from driftloop.airflow.loader import check_monitors, load_airflow_dags
from driftloop.airflow.retraining import retraining_airflow_dag

__all__ = ["check_monitors", "load_airflow_dags", "retraining_airflow_dag"]
