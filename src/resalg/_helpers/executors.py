"""Runs calls on whatever executor the caller has."""

from typing import Any

from resalg._errors import wrong_type


def run_on(executor: Any, jobs: list[Any]) -> list[Any]:
    if executor is None:
        return [job() for job in jobs]
    if hasattr(executor, "get_executor"):  # Dask, which must not reuse an answer for a changed file
        executor = executor.get_executor(pure=False)
    if not hasattr(executor, "submit"):
        raise wrong_type("executor", "a concurrent.futures.Executor or a Dask Client", executor)
    futures = []
    try:
        for job in jobs:
            futures.append(executor.submit(job))
        return [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()
