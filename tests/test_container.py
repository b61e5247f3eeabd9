"""The image, with no container engine: the Dockerfile's own steps, followed in bubblewrap.

The base image is this machine's system and Python, read-only, with the test environment's packages.
`apt-get` and `useradd`, which would change that system, are stood in for. The kernels are this
checkout's, since compiling takes minutes, and so are for the processor that the tests run with.
"""

import gc
import json
import os
import platform
import re
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import kubernetes_validate
import psutil
import pytest
import yaml
from numba.core.caching import UserProvidedCacheLocator

from modelsieve.kinds import registry
from modelsieve.settings import Settings, load_settings
from modelsieve.stats.kernel_cache import KernelCache
from testbed.jobs import QUICK
from testbed.stack import Stack, eventually, free_port

ROOT = Path(__file__).parents[1]
MANIFESTS = list(yaml.safe_load_all((ROOT / "deploy/kubernetes.yaml").read_text()))
PODS = [m["spec"]["template"]["spec"] for m in MANIFESTS if m["kind"] == "Deployment"]
# As OpenShift picks one: it has no name, no home and no files.
STRANGER = "54321"
VENV = "/opt/python"
SITE_PACKAGES = sysconfig.get_path("purelib", "venv", {"base": VENV})
STAND_INS = {
    "apt-get": "for word; do case $word in update|install|-*) ;; *) command -v $word;; esac; done",
    "useradd": "",
    "pip": 'exec python -m pip "$@"',
}

needs_bubblewrap = pytest.mark.skipif(
    not (shutil.which("bwrap") and shutil.which("tini")), reason="bubblewrap or tini is missing"
)


def dockerfile_steps():
    """Each (instruction, argument) of the last stage, after those of the stage that it is from."""
    text = re.sub(r"^#.*\n|\\\n", "", (ROOT / "Dockerfile").read_text(), flags=re.MULTILINE)
    *bases, last = (stage.strip().splitlines() for stage in text.split("FROM ")[1:])
    architecture = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
    name = re.sub(r"\$\{TARGETARCH.*\}", architecture, last[0])
    (base,) = [stage for stage in bases if stage[0].endswith(f" AS {name}")]
    return [tuple(line.split(" ", 1)) for line in base[1:] + last[1:] if line]


def variables(argument):
    return dict(pair.split("=", 1) for pair in shlex.split(argument))


class Image:
    def __init__(self, folder):
        self.root, self.config = folder, {}
        self.environment = {"PATH": f"{VENV}/bin:/usr/bin:/bin", "HOME": "/"}
        self.environment |= {k: v for k, v in os.environ.items() if "NUMBA_CPU" in k}
        self._lay_base()
        for instruction, argument in dockerfile_steps():
            if instruction == "ENV":
                given = variables(argument).items()
                self.environment |= {k: v for k, v in given if "NUMBA_CPU" not in k}
            elif instruction == "COPY":
                self._copy(*argument.split())
            elif instruction == "RUN":
                self._build(argument)
            else:
                self.config[instruction] = argument

    def inside(self, path):
        return self.root / str(path).lstrip("/")

    def _lay_base(self):
        self.root.chmod(0o755)
        subprocess.check_call([sys.executable, "-m", "venv", "--without-pip", self.inside(VENV)])
        packages = sysconfig.get_path("purelib")
        self.inside(f"{SITE_PACKAGES}/environment.pth").write_text(packages)
        for name, script in STAND_INS.items():
            self.inside(f"{VENV}/bin/{name}").write_text(f"#!/bin/sh -e\n{script}\n")
            self.inside(f"{VENV}/bin/{name}").chmod(0o755)
        self._system = [
            "--dev",
            "/dev",
            "--perms",
            "1777",
            "--tmpfs",
            "/dev/shm",
            "--proc",
            "/proc",
        ]
        for path in ("/usr", "/bin", "/lib", "/lib64", "/etc", "/sys", sys.base_prefix, sys.prefix):
            if Path(path).exists():
                self.inside(path).mkdir(parents=True, exist_ok=True)
                # bwrap would make any missing parent private.
                self._system += ["--dir", path, "--ro-bind", path, path]
        for path in ("/dev", "/proc", "/tmp"):
            self.inside(path).mkdir(exist_ok=True)

    def _copy(self, *paths):
        target = self.inside(paths[-1])
        for source in paths[:-1]:
            if (ROOT / source).is_dir():
                shutil.copytree(ROOT / source, target, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                target.mkdir(exist_ok=True)
                shutil.copy(ROOT / source, target)

    def _build(self, command):
        if "modelsieve compile" in command:
            self._bring_kernels()
        # pip may fetch nothing, so every pinned requirement must be what the tests run on.
        offline = {
            "PIP_QUIET": "1",
            "PIP_NO_INDEX": "1",
            "PIP_NO_BUILD_ISOLATION": "0",
            "PIP_CONFIG_FILE": os.devnull,
        }
        sandbox = [
            "bwrap",
            "--bind",
            self.root,
            "/",
            *self._system,
            "--unshare-net",
            "--chdir",
            "/",
        ]
        subprocess.check_call([*sandbox, "sh", "-c", command], env=self.environment | offline)

    def _bring_kernels(self):
        for name in registry.NAMES:
            registry.kind(name)
        gc.unfreeze()
        for cache in [found for found in gc.get_objects() if type(found) is KernelCache]:
            source = Path(cache._py_func.__code__.co_filename)
            if source.is_relative_to(ROOT / "modelsieve"):
                installed = f"{SITE_PACKAGES}/{source.relative_to(ROOT)}"
                folder = self.inside(self.environment["NUMBA_CACHE_DIR"])
                folder /= UserProvidedCacheLocator.get_suitable_cache_subpath(installed)
                folder.mkdir(parents=True, exist_ok=True)
                index = Path(cache._cache_file._index_path)
                for file in index.parent.glob(f"{index.stem}.*nb[ic]"):
                    shutil.copy(file, folder)

    def command(self, words, volume=None):
        """`words` as a stranger, in a root that is read-only but for /tmp and the volume."""
        sandbox = ["bwrap", "--ro-bind", self.root, "/", "--die-with-parent"]
        # /tmp comes first, or it would hide an environment that lies in it.
        sandbox += ["--perms", "1777", "--tmpfs", "/tmp", *self._system]
        sandbox += ["--chdir", self.config["WORKDIR"]]
        sandbox += ["--bind", volume, self.config["VOLUME"]] if volume else []
        sandbox += ["--unshare-pid", "--as-pid-1"]
        if os.geteuid() != 0:
            return [*sandbox, "--unshare-user", "--uid", STRANGER, *words]
        return [*sandbox, "setpriv", "--reuid", STRANGER, "--regid", "0", "--clear-groups", *words]

    @contextmanager
    def running(self, arguments, volume, log, **settings):
        """Gives the container's first process, which must then end cleanly at SIGTERM."""
        command = self.command([*json.loads(self.config["ENTRYPOINT"]), *arguments], volume)
        environment = self.environment | {f"MODELSIEVE_{k.upper()}": v for k, v in settings.items()}
        with log.open("ab") as file:
            sandbox = subprocess.Popen(command, env=environment, stdout=file, stderr=file)
        try:
            (first,) = eventually(psutil.Process(sandbox.pid).children)
            yield first
            first.terminate()
            assert sandbox.wait(120) in (0, 128 + signal.SIGTERM)
        finally:
            # With the first process goes every other.
            with suppress(psutil.NoSuchProcess):
                for child in psutil.Process(sandbox.pid).children():
                    child.kill()
            sandbox.wait()
            print(log.read_text())
        assert not re.search("cannot be kept|Traceback|not a writable", log.read_text())

    def is_healthy(self, port, **environment):
        check = self.config["HEALTHCHECK"].partition("CMD")[2].replace("8000", str(port))
        command = self.command(json.loads(check))
        done = subprocess.run(command, env=self.environment | environment, capture_output=True)
        return done.returncode == 0


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return Image(tmp_path_factory.mktemp("image"))


@pytest.fixture
def stack(image):
    """A client, a port and a new volume, with no service yet."""
    stack = Stack("celery", api_keys="key")
    stack.volume = shutil.copytree(image.inside(image.config["VOLUME"]), stack.folder / "volume")
    yield stack
    stack.__exit__()


def wait_until_ready(stack, first_process):
    def is_ready():
        assert first_process.is_running()
        with suppress(httpx.TransportError):
            return stack.http.get("/readyz").json().get("workers")

    eventually(is_ready, 600)


def use(stack):
    spec = {**QUICK, "dataset": stack.upload(b"lwage,educ\n1,2\n2,5\n3,5\n4,9\n")}
    job = stack.run(spec, queued=True)
    assert stack.run(spec)["result"] == job["result"]
    for path in ("report", "tables.xlsx", f"charts/{job['charts'][0]}.png"):
        assert stack.client.get(f"/v1/jobs/{job['id']}/{path}").content


@needs_bubblewrap
def test_the_image_serves_as_any_user_with_a_read_only_root(image, stack):
    assert not image.is_healthy(stack.port)
    serve = [*json.loads(image.config["CMD"]), "--host", "127.0.0.1", "--port", str(stack.port)]
    with image.running(serve, stack.volume, stack.log, api_keys="key", workers="1") as first:
        wait_until_ready(stack, first)
        assert image.is_healthy(stack.port, http_proxy=f"http://127.0.0.1:{free_port()}")
        use(stack)

        # A fork server's children are orphans once it is killed.
        (api,) = first.children()
        (fork_server,) = [child for child in api.children() if "fork_server" in child.cmdline()[-1]]
        orphans = fork_server.children()
        fork_server.kill()
        eventually(lambda: all(orphan.ppid() == first.pid for orphan in orphans))
        for orphan in orphans:
            orphan.kill()
        eventually(lambda: orphans and not any(orphan.is_running() for orphan in orphans))


@needs_bubblewrap
def test_the_manifests_api_and_worker_run_in_the_image(image, stack):
    """The volume stands in for the bucket."""
    stack.start_redis()
    (config,) = [manifest["data"] for manifest in MANIFESTS if manifest["kind"] == "ConfigMap"]
    settings = {name.removeprefix("MODELSIEVE_").lower(): value for name, value in config.items()}
    assert settings.keys() <= Settings.model_fields.keys() and load_settings(**settings)
    settings |= {"api_keys": "key", "redis_url": stack.redis_url, "workers": "1"}
    api, worker = (pod["containers"][0] for pod in PODS)
    serve = [*api["args"], "--host", "127.0.0.1", "--port", str(stack.port)]
    with (
        image.running(worker["args"], stack.volume, stack.log, **settings),
        image.running(serve, stack.volume, stack.log, **settings) as first,
    ):
        wait_until_ready(stack, first)
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            # The kubelet sends no key, and the pod's address as the host.
            path = api[probe]["httpGet"]["path"]
            assert httpx.get(stack.url + path, headers={"Host": "pod.test"}, timeout=60).is_success
        use(stack)


def test_the_manifests_fit_the_schema_of_kubernetes():
    for manifest in MANIFESTS:
        kubernetes_validate.validate(manifest, "1.34", strict=True)
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(MANIFESTS[1] | {"specs": {}}, "1.34", strict=True)


TOY = """
import numpy as np
from modelsieve.stats.kernel import kernel

@kernel("(f8[::1],)")
def total(x):
    found = 0.0
    for value in x:
        found += value * value
    return found

assert total(np.ones(100)) == 100
print(sum(total.stats.cache_hits.values()))
"""

ANOTHER_PROCESSOR = """
import llvmlite.binding as llvm
llvm.get_host_cpu_name = lambda: "haswell"
llvm.get_host_cpu_features = lambda: llvm.targets.FeatureMap(avx2=True, sse2=True)
"""


def run_toy(folder, code="", sandbox=(), **environment):
    (folder / "toy.py").write_text(TOY)
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_", "XDG_"))}
    command = [*sandbox, sys.executable, "-c", f"{code}\nimport toy"]
    done = subprocess.run(
        command, cwd=folder, env=inherited | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip(), done.stderr


def test_kernels_compiled_as_in_the_image_load_on_another_processor(tmp_path):
    given = [variables(argument) for step, argument in dockerfile_steps() if step == "ENV"]
    target = {k: v for some in given for k, v in some.items() if k.startswith("NUMBA_CPU")}
    check = "import toy; assert 'zmm' not in toy.total.inspect_asm(toy.total.signatures[0])"
    assert run_toy(tmp_path, check, **target)[0] == "0"
    assert run_toy(tmp_path, ANOTHER_PROCESSOR, **target)[0] == "1"


@needs_bubblewrap
def test_where_nothing_can_be_written_kernels_are_read_or_compiled_with_a_warning(tmp_path):
    read_only = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev"]
    hits, said = run_toy(tmp_path, sandbox=read_only)
    assert hits == "0" and "NUMBA_CACHE_DIR" in said
    run_toy(tmp_path)
    assert run_toy(tmp_path, sandbox=read_only) == ("1", "")
