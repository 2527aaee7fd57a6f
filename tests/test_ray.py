import json
import os
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

from askance import Library
from askance.inputs.tables import write_rows


@pytest.fixture(scope="module")
def cluster():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Ray then binds to loopback, on any system
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        from ray.cluster_utils import Cluster

        node = {"node_ip_address": "127.0.0.1", "object_store_memory": 200 * 2**20}
        made = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False, **node})
        for _ in range(2):
            made.add_node(num_cpus=1, **node)
        yield made.address
        made.shutdown()


def test_results_equal_one_process_though_a_worker_is_killed(run, cluster, data, tmp_path):
    names = sorted(path.name for path in (data / "val2014").iterdir())
    rows = [{"image": names[n % 96], "question": f"Where is cat number {n}?"} for n in range(960)]
    write_rows(tmp_path / "in.jsonl", rows, [])
    common = ["check", "--input", tmp_path / "in.jsonl", "--photos", data / "val2014", "--output"]
    with subprocess.Popen(
        [sys.executable, "-m", "askance", *common, tmp_path / "ray.jsonl", "--ray", cluster]
    ) as process:
        while not any(path.stat().st_size for path in tmp_path.glob("*.partial")):
            assert process.poll() is None
            time.sleep(0.02)
        family = psutil.Process(os.getpid()).children(recursive=True)
        next(child for child in family if child.name().startswith("ray::MapWorker")).kill()
    assert process.returncode == 0
    run(*common, tmp_path / "alone.jsonl")
    ray, alone = (
        [json.loads(line) for line in (tmp_path / f"{n}.jsonl").read_text().splitlines()] for n in ("ray", "alone")
    )
    assert ray == alone


def test_index_equals_one_process(cluster, library, photos, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "askance", "index", photos, "--library", tmp_path, "--ray", cluster], check=True
    )
    tables = [one.store.table().to_table().sort_by("path") for one in (library, Library(tmp_path))]
    np.testing.assert_array_equal(*(table["vector"].to_pylist() for table in tables))
