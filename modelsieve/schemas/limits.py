"""Limits bound the service's work. Each is a setting: `max_rows` is `MODELSIEVE_MAX_ROWS`."""

from pydantic import BaseModel, PositiveFloat, PositiveInt

GIB = 2**30


class Limits(BaseModel):
    max_upload_bytes: PositiveInt = 2 * GIB
    max_unpacked_bytes: PositiveInt = 2 * GIB
    max_spec_bytes: PositiveInt = 16 * 2**20
    max_json_depth: PositiveInt = 32
    max_rows: PositiveInt = 20_000_000
    max_columns: PositiveInt = 20_000
    max_factor_levels: PositiveInt = 1_000
    max_replicates: PositiveInt = 1_000_000
    max_job_seconds: PositiveFloat = 6 * 3600
    max_job_bytes: PositiveInt = 8 * GIB
    max_request_bytes: PositiveInt = 12 * GIB
    max_batch_jobs: PositiveInt = 10_000
    max_queued_jobs: PositiveInt = 10_000
