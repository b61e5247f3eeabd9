"""`Client()` as a guest in its caller's process."""

import os
import subprocess
import sys

import pytest

FIT = 'fit("example-wage", response="lwage", predictors=["educ"]'


@pytest.fixture
def script(tmp_path):
    def output_of(code):
        (tmp_path / "script.py").write_text(code)
        (tmp_path / "tmp").mkdir()
        done = subprocess.run(
            [sys.executable, "script.py"],
            cwd=tmp_path,
            env=os.environ | {"TMPDIR": str(tmp_path / "tmp"), "IPYTHONDIR": str(tmp_path)},
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert (done.returncode, done.stderr) == (0, "")
        assert not list((tmp_path / "tmp").glob("modelsieve*"))
        return done.stdout.split()

    return output_of


def test_importing_loads_nothing_heavy(script):
    loaded = script("""
import sys, modelsieve
assert not {"httpx", "pydantic"} & set(sys.modules)
modelsieve.Client("http://127.0.0.1"), modelsieve.AsyncClient()
print(*sys.modules)
""")
    assert not {"numba", "celery", "matplotlib", "numpy", "polars", "fastapi"} & set(loaded)


def test_a_script_needs_no_guard_no_port_and_no_close(script):
    assert script(f"""
import logging, os, psutil, modelsieve
# polars appends to its own variable, which this test run may have set already.
environment = {{k: v for k, v in os.environ.items() if k != "_RJEM_MALLOC_CONF"}}
print("started")
sieve = modelsieve.Client()
print(sieve.{FIT}, wait=False).wait().status)
assert psutil.Process().children() and not psutil.Process().net_connections()
assert not logging.root.handlers
assert environment.items() <= os.environ.items()
""") == ["started", "succeeded"]


def test_a_forgotten_client_stops_but_not_while_a_job_needs_it(script):
    script(f"""
import gc, threading, modelsieve
job = modelsieve.Client().{FIT})
gc.collect()
assert job.summary()
(thread,) = [thread for thread in threading.enumerate() if thread.name == "modelsieve"]
del job
gc.collect()
thread.join(120)
assert not thread.is_alive()
""")


def test_ipython_shows_the_report_and_completes_names(script):
    script(f"""
from IPython.core.completer import provisionalcompleter
from IPython.core.interactiveshell import InteractiveShell

shell = InteractiveShell.instance()
# The await makes the cell run inside an event loop, as every cell of a notebook does.
shell.run_cell('''
import asyncio, modelsieve
await asyncio.sleep(0)
sieve = modelsieve.Client()
job = sieve.{FIT})
''').raise_error()
shown, _ = shell.display_formatter.format(shell.user_ns["job"])
assert "<iframe" in shown["text/html"] and "educ" in shown["text/html"]

def completions(text):
    with provisionalcompleter():
        return [found.text for found in shell.Completer.completions(text, len(text))]

assert "criteria=" in completions("sieve.select(frame, crit")
assert "coefficients" in " ".join(completions("job.result.coeff"))
""")
