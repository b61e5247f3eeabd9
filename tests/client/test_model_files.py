"""A model as a file: the same predictions with no service, and clear refusals of bad files."""

import base64
import io
import json
import pickle
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from modelsieve import Client, InputError, LimitError, ModelsieveWarning, load_model
from modelsieve.kinds import model_file, registry
from tests.support.models import CASES, fitted, table

pytestmark = pytest.mark.filterwarnings("ignore::modelsieve.ModelsieveWarning")

FROZEN = sorted((Path(__file__).parents[1] / "fixtures").glob("models-*.zip"))


@pytest.fixture(scope="module")
def saved(local, tmp_path_factory):
    job, _ = fitted(local, "fit")
    job.save_model(path := tmp_path_factory.mktemp("models") / "pay.model")
    return job, path


def test_every_kind_that_predicts_has_a_case():
    predicting = {name for name in registry.NAMES if registry.kind(name).predict}
    assert {spec["kind"] for spec in CASES.values()} == predicting


@pytest.mark.parametrize("name", CASES)
def test_a_file_predicts_as_its_job_and_holds_no_rows(name, local, tmp_path):
    job, rows = fitted(local, name)
    job.save_model(path := tmp_path / "a.model")
    model, raw = load_model(path), table()
    for data, options in ((rows, {}), (raw, {"confidence": 0.8, "interval": "mean"})):
        wanted = job.predict(data, **options)
        assert wanted["prediction"].count()
        assert_frame_equal(model.predict(data, **options), wanted, check_exact=True)

    content = json.loads(path.read_bytes())
    arrays = [np.load(io.BytesIO(base64.b64decode(own))) for own in content["arrays"].values()]
    numbers = np.concatenate([own.ravel() for own in arrays if own.dtype.kind == "f"])
    for column in ("pay", "dose", "t05"):
        in_text = np.array([repr(cell) in path.read_text("utf-8") for cell in raw[column]])
        assert (in_text | np.isin(raw[column], numbers)).mean() < 0.5, column
    assert b"person" not in path.read_bytes()


@pytest.mark.parametrize("archive", FROZEN, ids=lambda path: path.stem)
def test_the_files_of_every_release_still_predict_the_same(archive, tmp_path):
    ZipFile(archive).extractall(tmp_path)
    files = list(tmp_path.glob("*.model"))
    assert len(files) >= 10
    for file in files:
        answers = json.loads(file.with_suffix(".json").read_bytes())
        wanted, predicted = (
            pl.DataFrame(answers["predicted"]),
            load_model(file).predict(answers["rows"]),
        )
        assert_frame_equal(predicted[wanted.columns], wanted, rel_tol=1e-7)


def test_todays_format_has_been_frozen():
    assert json.loads(ZipFile(FROZEN[-1]).read("fit.model"))["version"] == model_file.VERSION


def test_the_same_fit_has_the_same_bytes_on_any_service(saved, embedded, tmp_path):
    with Client(embedded.url) as client:
        fitted(client, "fit")[0].save_model(tmp_path / "again.model")
        described = client.describe(table()["age", "pay"])
        with pytest.raises(InputError, match="describe job has no model"):
            described.save_model(tmp_path / "none.model")
    load_model(saved[1]).save(tmp_path / "copy.model")
    assert {file.read_bytes() for file in tmp_path.iterdir()} == {saved[1].read_bytes()}


def test_pandas_files_and_pickles_work_and_warnings_are_raised(saved, tmp_path):
    job, path = saved
    model = pickle.loads(pickle.dumps(load_model(path)))
    frame = table().head(3).to_pandas().set_axis([7, 8, 9])
    assert model.predict(frame).equals(job.predict(frame))
    frame.to_csv(tmp_path / "rows.csv", index=False)
    assert model.predict(tmp_path / "rows.csv").equals(
        job.predict(
            tmp_path / "rows.csv",
        )
    )
    with pytest.warns(ModelsieveWarning, match="never saw"):
        model.predict(frame.assign(region="east"))
    with pytest.raises(InputError, match="'dose'"):
        model.predict(frame.drop(columns="dose"))
    with pytest.raises(InputError, match="confidence: this must be at most"):
        model.predict(frame, confidence=95)


def test_a_file_of_new_rows_is_read_by_the_models_columns(local, tmp_path):
    lines = (f"{['None', '1E3', 'some'][i % 3]},{10 * (i % 3) + i / 99}\n" for i in range(30))
    job = local.fit(f"plan,y\n{''.join(lines)}".encode(), formula="y ~ plan")
    job.save_model(tmp_path / "m")
    (tmp_path / "new.csv").write_text("plan,other\nNone,1\n1E3,2\n")
    predicted = load_model(tmp_path / "m").predict(tmp_path / "new.csv")["prediction"]
    assert predicted.round().to_list() == [0, 10]


def test_loading_starts_no_service(saved):
    code = (
        f"import sys, modelsieve; model = modelsieve.load_model({str(saved[1])!r}); "
        "model.predict([dict(age=30, dose=0, region='north', day='2024-01-05')]); "
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"fastapi", "celery", "modelsieve.storage", "sklearn"} & set(loaded)


def test_other_line_endings_and_a_formatter_do_no_harm(saved, tmp_path):
    text, rows = saved[1].read_text("utf-8"), table().head(2)
    for changed in ("\ufeff" + text.replace("\n", "\r\n"), json.dumps(json.loads(text))):
        (tmp_path / "m").write_bytes(changed.encode())
        assert load_model(tmp_path / "m").predict(rows).equals(saved[0].predict(rows))


def test_any_damage_is_refused(saved, tmp_path):
    content, random = saved[1].read_bytes(), np.random.default_rng(0)
    for at in random.integers(0, len(content) - 2, 150):
        flipped = content[:at] + bytes([content[at] ^ 16]) + content[at + 1 :]
        for damaged in (flipped, content[:at]):
            (tmp_path / "m").write_bytes(damaged)
            with pytest.raises(InputError, match="damaged"):
                load_model(tmp_path / "m")


def test_foreign_newer_and_oversized_files_are_refused(saved, tmp_path):
    path, content = tmp_path / "m", json.loads(saved[1].read_bytes())
    with pytest.raises(InputError, match="cannot be read: No such file"):
        load_model(path)
    path.write_bytes(pickle.dumps(content))
    with pytest.raises(InputError, match="not a modelsieve model"):
        load_model(path)
    path.write_text(json.dumps(content | {"version": model_file.VERSION + 1}))
    with pytest.raises(InputError, match=r"newer release.*Upgrade"):
        load_model(path)
    with path.open("ab") as file:
        file.truncate(model_file.MOST_BYTES + 1)
    with pytest.raises(LimitError, match="512 MiB"):
        load_model(path)


def test_a_pickled_array_is_refused_though_the_checksum_fits(saved, tmp_path):
    content = json.loads(saved[1].read_bytes())
    del content["sha256"]
    np.save(buffer := io.BytesIO(), np.array([{}]), allow_pickle=True)
    content["arrays"]["level"] = base64.b64encode(buffer.getvalue()).decode()
    (tmp_path / "m").write_text(json.dumps(content | {"sha256": model_file._checksum(content)}))
    with pytest.raises(InputError, match="damaged"):
        load_model(tmp_path / "m")


def test_in_a_forked_child_a_model_predicts_or_refuses_at_once(saved):
    code = f"""
import multiprocessing, polars, modelsieve
model = modelsieve.load_model({str(saved[1])!r})

def predict():
    try:
        print(len(model.predict([dict(age=30, dose=0, region="north", day="2024-01-05")])))
    except modelsieve.ModelsieveError as error:
        print(error)

for _ in range(2):
    child = multiprocessing.get_context("fork").Process(target=predict, daemon=True)
    child.start()
    child.join(120)
    polars.DataFrame({{"x": [2, 1]}}).lazy().sort("x").collect().write_csv()  # It starts threads.
"""
    first, second = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert first == "1" and second.startswith("A model cannot run in this process")
