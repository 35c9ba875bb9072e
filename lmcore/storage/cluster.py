"""Running tasks on a dask.distributed cluster. Scheduling, transport and retries are Dask's."""

import logging
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from lmcore.base.errors import InputError, LmcoreError, import_extra
from lmcore.base.interrupts import deferring_interrupts
from lmcore.base.threads import cores, results_in_order
from lmcore.base.version import __version__
from lmcore.storage.memory import SMALLEST_BOUND, default_bound

Item = TypeVar("Item")
Result = TypeVar("Result")

CONNECT_SECONDS = 5
WORKER_SECONDS = 15


class Cluster:
    """A connection to Dask workers, from `connect`. They are `local` if it started them."""

    def __init__(self, client: Any, local: bool) -> None:
        self.client = client
        self.local = local

    def slots(self) -> int:
        """How many tasks run at once."""
        return max(sum(self.client.nthreads().values()), 1)

    def task_memory(self, bound: int | None) -> int:
        """The bytes that one task may take. Local workers share `bound`; others have their own."""
        if self.local:
            share = (bound or default_bound()) // self.slots()
        else:
            workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
            free = self.client.run(default_bound)
            # Dask starts to pause a worker at 80% of its limit.
            limits = [0.7 * w["memory_limit"] for w in workers if w["memory_limit"]]
            share = int(min(*free.values(), *limits, bound or float("inf")))
            share //= max(worker["nthreads"] for worker in workers)
        return max(share - SMALLEST_BOUND, share // 4)

    def require(
        self,
        paths: Iterable[Path | None] = (),
        lacking: Callable[[], str] = str,
        hint: str = "Workers need shared storage, at the same paths.",
    ) -> None:
        """Refuse, before any work, a cluster whose workers lack lmcore or a path.

        `lacking` runs on each worker, and says what else is missing there, if anything.
        """
        needed = [Path(path).resolve() for path in paths if path]
        try:
            answers = self.client.run(_lacks, __version__, needed, lacking, hint)
        except ImportError as error:
            raise InputError(f"a worker cannot run lmcore ({error}). Install it there.") from None
        for worker, problem in answers.items():
            if problem:
                raise InputError(f"the worker at {worker} {problem}")

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """The results in order. Only a few tasks for each slot are out at a time, so it streams."""
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        # Wrapped, so that Dask looks for no tasks of its own inside tuples and lists.
        futures = (self.client.submit(partial(function, item), pure=False) for item in items)
        try:
            yield from results_in_order(futures, lambda: 4 * self.slots())
        except KilledWorker as error:
            raise LmcoreError(
                f"a task kept killing its workers; memory is the usual cause. {error}"
            ) from None
        except CancelledError as error:
            raise LmcoreError(f"the scheduler dropped the work: {error}") from None
        except Exception as error:
            if isinstance(error, CommClosedError) or self.client.status != "running":
                raise LmcoreError("the scheduler has stopped answering. Is it running?") from None
            raise


def _lacks(version: str, paths: list[Path], lacking: Callable[[], str], hint: str) -> str:
    """Runs on each worker."""
    if version != __version__:
        return f"has lmcore {__version__}, not {version}. Install the same version everywhere."
    for path in paths:
        if not os.path.exists(path):
            return f"cannot see {path}. {hint}"
    return lacking()


@contextmanager
def connect(scheduler: str, memory: int | None = None) -> Iterator[Cluster]:
    """Join the scheduler at an address, or start one on loopback for `local`.

    A local one has a worker for each core, or as many as `memory` has room for.
    """
    if not re.fullmatch(r"local|inproc://.+|.+:\d+/?", scheduler):
        raise InputError(f"'{scheduler}' is not an address such as tcp://HOST:8786, nor `local`")
    distributed = import_extra("distributed", "cluster")
    with ExitStack() as stack:
        # Dask logs a lost connection with tracebacks, and `Cluster.map` reports it in a line.
        stack.enter_context(distributed.utils.silence_logging_cmgr(logging.CRITICAL))
        local = scheduler == "local"
        workers = cores() if memory is None else max(min(cores(), memory // SMALLEST_BOUND - 1), 1)
        address = stack.enter_context(_local_cluster(distributed, workers)) if local else scheduler
        try:
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"no Dask scheduler answers at '{scheduler}' ({error}). "
                "Give the address that `dask scheduler` printed, or `local`."
            ) from None
        stack.callback(client.close)
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise InputError(
                f"the scheduler at {scheduler} has no workers. Start one: dask worker {scheduler}"
            ) from None
        yield Cluster(client, local)


@contextmanager
def _local_cluster(distributed: Any, workers: int) -> Iterator[Any]:
    import dask

    # Dask serves HTTP even without a dashboard, by default on every interface.
    closed = "127.0.0.1:0"
    no_pages: dict[str, Any] = {
        f"distributed.{role}.http.routes": [] for role in ("scheduler", "worker")
    }
    with (
        tempfile.TemporaryDirectory(prefix="lmcore-dask-", ignore_cleanup_errors=True) as folder,
        dask.config.set(no_pages | {"temporary-directory": folder}),
        ExitStack() as stack,
    ):
        with deferring_interrupts():
            cluster = distributed.LocalCluster(
                host="127.0.0.1",
                n_workers=workers,
                threads_per_worker=1,
                memory_limit=0,
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": closed},
                silence_logs=logging.CRITICAL,
                env={"LMCORE_THREADS": "1"},
            )
            stack.enter_context(cluster)
        yield cluster
