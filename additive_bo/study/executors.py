"""What `minimize` has to know about the executors that run its trials."""

from collections.abc import Callable
from concurrent import futures

from additive_bo.space.parameters import Params
from additive_bo.study.trial import Told

type Objective = Callable[[Params], Told]

_DASK = "distributed"  # the package of Dask's executor and of its errors


class Inline(futures.Executor):
    """Runs each evaluation at once, on the calling thread."""

    _max_workers = 1

    def submit[T](
        self, function: Callable[..., T], /, *args: object, **_: object
    ) -> futures.Future[T]:
        future: futures.Future[T] = futures.Future()
        try:
            future.set_result(function(*args))
        except Exception as error:
            future.set_exception(error)
        return future


def _is_from_dask(thing: object) -> bool:
    return type(thing).__module__.partition(".")[0] == _DASK


def worker_count(executor: futures.Executor) -> int | None:
    """Python's own pools know it."""
    return getattr(executor, "_max_workers", None)


def submit(executor: futures.Executor, objective: Objective, params: Params) -> futures.Future:
    """Start an evaluation. An executor that refuses it is broken, whatever it raises."""
    # Unless it is told otherwise, Dask answers a repeated call with the old result or error.
    options = {"pure": False} if _is_from_dask(executor) else {}
    try:
        return executor.submit(objective, params, **options)
    except Exception as error:
        raise futures.BrokenExecutor(f"{type(error).__name__}: {error}") from error


def cancel_if_queued(executor: futures.Executor, future: futures.Future) -> None:
    """Dask would cancel an evaluation that is under way, too."""
    if not _is_from_dask(executor):
        future.cancel()


def is_blameless(error: BaseException) -> bool:
    """Whether an evaluation was cut short from outside, whatever its params."""
    if _is_from_dask(error):  # unless this trial has killed several workers, the cluster failed it
        return type(error).__name__ != "KilledWorker"
    return isinstance(error, futures.BrokenExecutor | futures.CancelledError | KeyboardInterrupt)
