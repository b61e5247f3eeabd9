"""Running jobs: the runner, the Celery app, the local pool and the sweeper."""
