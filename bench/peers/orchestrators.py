"""The seconds that other orchestrators take for N runs of /bin/true on 2 slots, without their start-up.

usage: orchestrators.py {xargs|optuna|hyperqueue} N
Ray is left out on purpose: by default it calls cloud metadata addresses when it starts.
"""

import multiprocessing
import subprocess
import sys
import tempfile
import time
from typing import Any


def xargs(count: int, _: str) -> float:
    start = time.time()
    subprocess.run(f"seq {count} | xargs -P2 -n1 /bin/true", shell=True, check=True)
    return time.time() - start


def optuna_worker(url: str, count: int) -> None:
    import optuna

    def trial(trial: Any) -> int:
        trial.suggest_int("i", 0, 10**6)
        return subprocess.run(["/bin/true"]).returncode

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    optuna.load_study(study_name="s", storage=url, sampler=optuna.samplers.RandomSampler()).optimize(trial, count)


def optuna(count: int, folder: str) -> float:
    import optuna

    url = f"sqlite:///{folder}/o.db"
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    optuna.create_study(study_name="s", storage=url)
    start = time.time()
    workers = [multiprocessing.Process(target=optuna_worker, args=(url, count // 2)) for _ in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    return time.time() - start


def hyperqueue(count: int, folder: str) -> float:
    """Through its Python API, and with no journal: nothing is stored."""
    from hyperqueue import Job, LocalCluster
    from hyperqueue.cluster import WorkerConfig

    with LocalCluster(server_dir=folder) as cluster:
        cluster.start_worker(WorkerConfig(cores=2))
        client, job = cluster.client(), Job()
        for _ in range(count):
            job.program(["/bin/true"], stdout=None, stderr=None, cwd=folder)
        start = time.time()
        client.wait_for_jobs([client.submit(job)])
        return time.time() - start


if __name__ == "__main__":
    peers = {"xargs": xargs, "optuna": optuna, "hyperqueue": hyperqueue}
    with tempfile.TemporaryDirectory() as scratch:
        print(f"\n{peers[sys.argv[1]](int(sys.argv[2]), scratch)}")
