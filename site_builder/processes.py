"""A process pool for commands: neither Ctrl+C nor a killed worker ends in a traceback."""

import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context


@contextmanager
def defer_sigint() -> Iterator[None]:
    """Deliver SIGINT only when the block ends. A process that starts in the block inherits it as blocked."""
    received_signals: list[int] = []
    # The mask covers only this thread, so the handler records a signal that another thread receives.
    previous_handler = signal.signal(signal.SIGINT, lambda number, _: received_signals.append(number))
    if sys.platform != "win32":
        previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        if sys.platform != "win32":
            signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)
        signal.signal(signal.SIGINT, previous_handler)
        if received_signals:
            signal.raise_signal(signal.SIGINT)


def map_in_processes[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], max_workers: int | None = None
) -> Iterator[Result]:
    """Yield `function(item)` for each of `items`, in order, with at most one process per core."""
    core_count = os.process_cpu_count() or 1
    # Workers are spawned because wasmtime's threads are not fork-safe.
    with ProcessPoolExecutor(
        min(core_count, max_workers or core_count),
        get_context("spawn"),
        initializer=signal.signal,
        initargs=(signal.SIGINT, signal.SIG_IGN),  # only this process handles Ctrl+C
    ) as pool:
        try:
            with defer_sigint():
                futures = [pool.submit(function, item) for item in items]
            yield from (future.result() for future in futures)
        except BrokenExecutor as error:
            raise ChildProcessError("A worker process was killed. Memory may have run out.") from error
        except KeyboardInterrupt, SystemExit:
            pool.terminate_workers()
            raise
        finally:
            pool.shutdown(cancel_futures=True)
