"""The pages as a FastAPI application. The server that hosts them supplies the logins, so this needs no Airflow."""
