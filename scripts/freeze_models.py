"""Write model files of today's format, with what they predict, for later releases to load.

Run `python -m scripts.freeze_models NUMBER` at each release whose models differ, with the next
number. Never rewrite the files of a release that is out.
"""

import json
import sys
import tempfile
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from modelsieve import Client
from tests.support.models import CASES, fitted


def freeze(archive, folder):
    with Client() as client:
        for name in CASES:
            job, rows = fitted(client, name)
            job.save_model(folder / "model")
            archive.writestr(f"{name}.model", (folder / "model").read_bytes())
            answers = {"rows": rows, "predicted": job.predict(rows).to_dict(as_series=False)}
            archive.writestr(f"{name}.json", json.dumps(answers))


if __name__ == "__main__":
    target = Path(__file__).parents[1] / f"tests/fixtures/models-{int(sys.argv[1])}.zip"
    with ZipFile(target, "w", ZIP_DEFLATED) as archive, tempfile.TemporaryDirectory() as folder:
        freeze(archive, Path(folder))
