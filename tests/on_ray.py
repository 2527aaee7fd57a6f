"""Tests on a real Ray cluster. `test_ray.py` runs them through `loopback_only.py`; anywhere else they refuse."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import loopback_only
import numpy as np
import psutil
import pytest
from local_servers import completion, scripted

from askance import Library
from askance.inputs.tables import write_rows

KEY = "sk-only-the-endpoint-sees-this"


@contextmanager
def two_workers(folder):
    loopback_only.require()
    # A head asks the cloud providers' metadata addresses where it is, even with usage stats off, unless it has this.
    (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # else Ray finds its address by a route to 8.8.8.8
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_USAGE_STATS_REPORT_URL", "http://127.0.0.1:1/")  # it reports even that they are off
        patch.setenv("RAY_TMPDIR", str(folder))
        from huggingface_hub.constants import HF_HOME
        from ray.cluster_utils import Cluster

        patch.setenv("HF_HOME", HF_HOME)
        patch.setenv("HOME", str(folder))
        with pytest.MonkeyPatch.context() as on_nodes:
            on_nodes.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/the-nodes-own")
            on_nodes.setenv("OPENAI_ORG_ID", "the-nodes-own")
            node = {"node_ip_address": "127.0.0.1", "object_store_memory": 200 * 2**20}
            made = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False, **node})
            for _ in range(2):
                made.add_node(num_cpus=1, **node)
        try:
            yield made.address
        finally:
            made.shutdown()


@pytest.fixture(scope="module")
def ray_folder():
    with tempfile.TemporaryDirectory() as folder:  # pytest's own paths are too long for Ray's sockets
        yield Path(folder)


@pytest.fixture(scope="module")
def cluster(ray_folder):
    with two_workers(ray_folder) as address:
        yield address


def askance(*arguments, cwd=None, **variables):
    command = [sys.executable, "-m", "askance", *arguments]
    subprocess.run(command, cwd=cwd, env=os.environ | variables, check=True)


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_results_equal_one_process_though_a_worker_is_killed(run, cluster, data, tmp_path):
    names = sorted(path.name for path in (data / "val2014").iterdir())
    rows = [{"image": names[n % 96], "question": f"Where is cat number {n}?"} for n in range(960)]
    write_rows(tmp_path / "in.jsonl", rows, [])
    common = ["check", "--input", tmp_path / "in.jsonl", "--photos", data / "val2014", "--output"]
    command = [sys.executable, "-m", "askance", *common, tmp_path / "ray.jsonl", "--ray", cluster]
    with subprocess.Popen(command) as process:
        while not any(path.stat().st_size for path in tmp_path.glob("*.partial")):
            assert process.poll() is None
            time.sleep(0.02)
        family = psutil.Process(os.getpid()).children(recursive=True)
        next(child for child in family if child.name().startswith("ray::MapWorker")).kill()
    assert process.returncode == 0
    run(*common, tmp_path / "alone.jsonl")
    assert lines(tmp_path / "ray.jsonl") == lines(tmp_path / "alone.jsonl")


def test_workers_use_the_drivers_endpoint_and_cache_settings(cluster, ray_folder, photos, tmp_path):
    write_rows(tmp_path / "in.jsonl", [{"image": "cat.png", "question": "What is this?"}], [])
    command = ["ask", "--no-guard", "--model", "openai:private", "--ray", cluster, "--photos", photos]
    command += ["--input", "in.jsonl", "--output", "out.jsonl"]
    with scripted(lambda request: request.reply(200, completion("a cat"))) as endpoint:
        settings = {"OPENAI_BASE_URL": f"{endpoint.url}/v1", "OPENAI_API_KEY": KEY, "ASKANCE_CACHE": "cache"}
        askance(*command, cwd=tmp_path, ASKANCE_NO_CACHE="1", **settings)
        assert not list(tmp_path.glob("cache/*.sqlite"))
        askance(*command, cwd=tmp_path, **settings)
        assert (tmp_path / "cache" / "replies.sqlite").exists()
    sent = [(request.headers["Authorization"], request.headers["OpenAI-Organization"]) for request in endpoint.requests]
    assert sent == [(f"Bearer {KEY}", None)] * 2
    assert lines(tmp_path / "out.jsonl")[0]["answer"] == "a cat"
    logs = [path for path in ray_folder.rglob("*") if path.is_file()]
    assert len(logs) > 20
    assert [path for path in logs if KEY.encode() in path.read_bytes()] == []


def test_paths_and_modules_start_from_the_drivers_folder(cluster, library, photos, tmp_path):
    (tmp_path / "lib").symlink_to(library.store.folder)
    (tmp_path / "album").symlink_to(photos)
    (tmp_path / "mine.json").symlink_to(Path(__file__).parent / "released/0.2.0/calibration.json")
    (tmp_path / "beside_the_table.py").write_text("def answer(image, question):\n    return 'a dog'\n")
    write_rows(tmp_path / "in.jsonl", [{"image": "cat.png", "question": "What is this?", "answer": "a cat"}], [])
    options = ["--library", "lib", "--guard", "mine.json", "--model", "python:beside_the_table:answer"]
    table = ["--input", "in.jsonl", "--photos", "album", "--output", "out.jsonl"]
    askance("explain", *options, *table, "--ray", cluster, cwd=tmp_path)
    assert [example["answer"] for example in lines(tmp_path / "out.jsonl")[0]["counterexamples"]] == ["a dog"] * 3


def test_index_equals_one_process_and_leaves_the_callers_connection_open(cluster, library, photos, tmp_path):
    import ray

    with ray.init(cluster, log_to_driver=False):
        Library(tmp_path).index(photos, ray=cluster)
        assert ray.is_initialized()
        assert not ray.data.DataContext.get_current().execution_options.preserve_order
    tables = [one.store.table().to_table().sort_by("path") for one in (library, Library(tmp_path))]
    np.testing.assert_array_equal(*(table["vector"].to_pylist() for table in tables))
