"""Sweeps on a real scheduler and worker processes, all on this machine's loopback."""

import _thread
import contextlib
import json
import signal
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import distributed
import numpy as np
import pytest

import unmix
from links import complex_normal

ENDLESS = "simulate detect 4x4 -m qpsk --snr-db 90 --trials 1000000000000"
LOCAL = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def cluster(tmp_path):
    """A scheduler with no workers, and ways to start those and unmix's command."""

    def start(*arguments, **options):
        process = subprocess.Popen([sys.executable, "-m", *arguments], cwd=tmp_path, **options)
        cleanup.enter_context(process)
        cleanup.callback(process.kill)
        return process

    def dask(*arguments):
        return start(
            "dask", *arguments, *LOCAL, "--scheduler-file", "at.json", stderr=subprocess.DEVNULL
        )

    def command(line):
        arguments = (*line.split(), "--scheduler", client.scheduler.address)
        return start("unmix", *arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    with contextlib.ExitStack() as cleanup:
        scheduler = dask("scheduler", "--port", "0")
        client = cleanup.enter_context(
            distributed.Client(scheduler_file=tmp_path / "at.json", timeout=60)
        )
        yield SimpleNamespace(
            scheduler=scheduler,
            client=client,
            command=command,
            add_worker=lambda threads=1: dask("worker", "--nthreads", str(threads), "--no-nanny"),
            running=lambda: sum(map(len, client.processing().values())),
        )


def test_the_table_is_the_same_when_a_worker_is_killed(cluster, cli):
    line = "simulate detect 8x8 -m 16qam --snr-db 18,30 --trials 400000 --json"
    worker, command = cluster.add_worker(), cluster.command(line)
    wait_until(cluster.running)
    worker.kill()
    assert command.poll() is None
    cluster.add_worker()
    assert json.loads(command.communicate(timeout=90)[0]) == json.loads(cli(line))


def test_workers_that_join_late_get_work_and_a_lost_scheduler_is_one_line(cluster, tmp_path):
    command = cluster.command(f"{ENDLESS} -o ser.csv")
    assert "waiting for a worker" in command.stderr.readline()
    cluster.add_worker()
    wait_until(cluster.running)
    cluster.add_worker(threads=6)
    wait_until(lambda: cluster.running() >= 7)
    wait_until((tmp_path / "ser.csv.checkpoint").exists)
    address = cluster.client.scheduler.address
    cluster.client.close()
    cluster.scheduler.kill()
    assert command.communicate(timeout=90)[1] == f"unmix: lost the Dask scheduler at {address}\n"
    assert command.returncode == 2


def test_the_channels_travel_once_and_are_released(cluster):
    channels = complex_normal(np.random.default_rng(0), 20_000, 4, 4)
    sweep = unmix.DetectionSweep(channels, "qpsk", range(40), methods="zf")
    sizes = []

    class Counted(unmix.DetectionSweep):
        def __reduce__(self):
            sizes.append(channels.nbytes)
            return unmix.DetectionSweep, (channels, "qpsk", range(40)), vars(self)

    cluster.add_worker(threads=2)
    counted = Counted(channels, "qpsk", range(40), methods="zf")
    found = unmix.simulate(counted, trials=2000, executor=cluster.client.get_executor())
    assert found == unmix.simulate(sweep, trials=2000)
    assert len(sizes) == 1
    assert not any(cluster.client.run(lambda: len(unmix.sweep._chunks.held)).values())


def test_an_adaptive_cluster_starts_from_no_workers():
    sweep = unmix.DetectionSweep((2, 2), "qpsk", [0, 5], methods="zf")
    with (
        distributed.LocalCluster(
            n_workers=0, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as local,
        distributed.Client(local) as client,
    ):
        local.adapt(minimum=0, maximum=1, interval="100ms")
        assert unmix.simulate(sweep, executor=client) == unmix.simulate(sweep)


def test_a_worker_drops_the_chunk_of_a_sweep_that_was_stopped(cluster):
    def interrupt():
        wait_until(cluster.running)
        time.sleep(0.5)
        _thread.interrupt_main()

    sweep = unmix.DetectionSweep((5, 5), "16qam", 30, methods="ml")
    sweep.first_chunk = sweep.longest_chunk = 10**8  # It would take hours.
    cluster.add_worker()
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        unmix.simulate(sweep, trials=10**9, executor=cluster.client)
    signal.signal(signal.SIGINT, usual)
    assert cluster.client.submit(abs, -1).result(timeout=60) == 1
