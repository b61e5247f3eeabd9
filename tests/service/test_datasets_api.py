import pytest

from testbed.jobs import problem

CSV = b"name,x,ok\nAnn,1.5,true\nBo,,false\n"
ROWS = [{"name": "Ann", "x": 1.5, "ok": True}, {"name": "Bo", "x": None, "ok": False}]
BODIES = {
    "bytes": {"content": CSV},
    "multipart": {"files": {"file": ("people.csv", CSV)}},
    "rows": {"json": {"rows": ROWS}},
    "columns": {"json": {"columns": {name: [row[name] for row in ROWS] for name in ROWS[0]}}},
}


@pytest.mark.parametrize("body", BODIES)
def test_upload_read_and_delete(service, body):
    response = service.http.post("/v1/datasets?name=people.csv", **BODIES[body])
    assert response.status_code == 201
    dataset, path = response.json(), response.headers["location"]
    assert (dataset["name"], dataset["n_rows"]) == ("people.csv", 2)
    assert dataset["columns"] == [
        {"name": "name", "type": "text", "n_missing": 0},
        {"name": "x", "type": "number", "n_missing": 1},
        {"name": "ok", "type": "boolean", "n_missing": 0},
    ]
    assert service.http.get(path).json() == dataset
    assert service.http.get(f"{path}/rows").json() == {"rows": ROWS}
    assert service.http.get(f"{path}/rows?offset=1&limit=5").json() == {"rows": ROWS[1:]}
    assert service.http.get(f"{path}/rows?offset=9").json() == {"rows": []}

    assert service.http.delete(path).status_code == 204
    assert dataset["id"] in problem(service.http.get(path), 404)
    assert not list(service.folder.glob(f"data/blobs/datasets/{dataset['id']}*"))


def test_pages_run_from_newest_to_oldest_and_survive_a_deletion(service):
    ids = [service.upload(CSV) for _ in range(5)][::-1]
    first = service.http.get("/v1/datasets?limit=2").json()
    service.http.delete(f"/v1/datasets/{ids[1]}")
    second = service.http.get("/v1/datasets", params={"limit": 3, "cursor": first["next"]}).json()
    assert [item["id"] for item in first["items"] + second["items"]] == ids
    assert service.http.get("/v1/datasets?limit=1000").json()["next"] is None


def test_a_yearbook_is_reshaped_and_joined(service):
    def long(content, values):
        path = f"/v1/datasets/{service.upload(content)}/reshape"
        return service.client.request("POST", path, json={"values": values}).json()["id"]

    gdp = long(b"region,2020,2021\nNorth,1,2\nSouth,3,4\n", "gdp")
    tax = long(b"region,2021,2020\nSouth,40,30\nNorth,20,10\n", "tax")
    both = service.client.request("POST", f"/v1/datasets/{gdp}/join", json={"dataset": tax}).json()
    rows = service.http.get(f"/v1/datasets/{both['id']}/rows").json()["rows"]
    assert len(rows) == 4
    assert {"region": "South", "year": 2021, "gdp": 4, "tax": 40} in rows


@pytest.mark.parametrize(
    ("query", "body", "cause"),
    [
        ("", {"content": b""}, "empty"),
        ("", {"content": b'{"rows": [{"x": 1e999}]}'}, "x"),
        ("", {"files": {"table": ("t.csv", CSV)}}, "`file`"),
        ("?delimeter=;", {"content": CSV}, "delimeter"),
        ("?header_row=first", {"content": CSV}, "header_row"),
    ],
)
def test_a_bad_upload_names_its_cause(service, query, body, cause):
    assert cause in problem(service.http.post(f"/v1/datasets{query}", **body), 422)
