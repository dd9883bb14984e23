"""Spreading chunks over this machine's cores, or over a dask cluster."""

import concurrent.futures
import functools
import os
import pickle
from collections.abc import Generator, Mapping
from typing import Any

import jax

from vmsim.errors import InputError, Problem, VmsimError
from vmsim.studies.backends import Inputs
from vmsim.studies.batch import Chunk, Job

Finished = Generator[tuple[int, Chunk], None, None]
"""Each chunk with its number, as soon as it is done. Closing it cancels the rest."""


def default_workers() -> int:
    if jax.default_backend() != "cpu":
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_threads(job: Job, chunks: Mapping[int, Inputs], workers: int) -> Finished:
    """A compiled run holds no lock of Python's, so threads use every core and share one program."""
    pool = concurrent.futures.ThreadPoolExecutor(workers)
    try:
        waiting = {pool.submit(job.run, inputs): number for number, inputs in chunks.items()}
        for future in concurrent.futures.as_completed(waiting):
            yield waiting.pop(future), future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def on_cluster(job: Job, chunks: Mapping[int, Inputs], client: Any) -> Finished:
    """Each task carries all that it needs, so the scheduler can redo those of a lost worker."""
    distributed = import_distributed()
    if not isinstance(client, distributed.Client):
        reason = f"is a {type(client).__name__}. Give a dask.distributed.Client."
        raise InputError(Problem("client", reason))
    import cloudpickle

    try:
        packed = cloudpickle.dumps(job)
    except (TypeError, pickle.PicklingError) as error:
        reason = f"cannot be sent to a worker ({error}). Let the function use only plain data."
        raise InputError(Problem("outputs", reason)) from None
    waiting = {
        client.submit(_run_packed, packed, inputs, pure=False): n for n, inputs in chunks.items()
    }
    try:
        for future in distributed.as_completed(waiting, loop=client.loop):
            yield waiting.pop(future), future.result()
    except distributed.KilledWorker:
        raise VmsimError(
            "Several workers died on the same chunk, most likely for lack of memory. "
            "Give them more, or keep fewer outputs."
        ) from None
    except concurrent.futures.CancelledError:
        raise VmsimError("The cluster dropped the sweep. Check its scheduler, and retry.") from None
    finally:
        if client.status == "running":
            client.cancel(list(waiting))


def connect(address: str) -> Any:
    try:
        return import_distributed().Client(address, timeout=10)
    except (OSError, ValueError) as error:
        remedy = "Give the address that `dask scheduler` prints."
        raise VmsimError(f'No dask scheduler answers at "{address}" ({error}). {remedy}') from None


def import_distributed() -> Any:
    try:
        import distributed
    except ImportError:
        raise VmsimError('A cluster needs dask. Run: pip install "dask[distributed]"') from None
    return distributed


def _run_packed(packed: bytes, inputs: Inputs) -> Chunk:
    return _unpack(packed).run(inputs)


@functools.lru_cache(maxsize=4)
def _unpack(packed: bytes) -> Job:
    return pickle.loads(packed)
