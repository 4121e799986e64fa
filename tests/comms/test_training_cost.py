"""What training in mid-run may not do: compile, or let BLAS's threads spin."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import kafflow as kf
from kafflow.blocks.parts.blas import one_blas_thread
from kafflow.comms.design import Trainee
from tests.helpers import python

FILES = {"received": "rx.npy", "training": "tx.npy", "out": "out.npy", "samples_per_symbol": 2}


@pytest.fixture
def link(folder):
    kf.Graph.from_yaml("simulate-link", out="rx.npy", sent="tx.npy", symbols=600).run()


def test_no_compiling_counts_in_the_time_of_a_first_run(link):
    """Numba takes this lock to compile a function, and also to load one from the cache."""
    code = (
        "import kafflow as kf, numba.core.event as event\n"
        f"graph = kf.Graph.from_yaml('equalize', compare=True, **{FILES})\n"
        "graph.compile()\n"
        "with event.install_recorder('numba:compiler_lock') as locks: graph.run()\n"
        "print(len(locks.buffer))"
    )
    assert python(code) == "0"


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_training_has_one_blas_thread_and_the_caller_keeps_its_own(link, monkeypatch):
    in_training, between, train = set(), set(), Trainee.train
    monkeypatch.setattr(
        Trainee, "train", lambda *given: in_training.update(blas_threads()) or train(*given)
    )
    with threadpool_limits(2, "blas"):
        kf.Graph.from_yaml("equalize", **FILES).run(lambda *_: between.update(blas_threads()))
        assert (in_training, between, blas_threads()) == ({1}, {2}, {2})


def test_two_threads_whose_trainings_overlap_leave_blas_as_it_was():
    first, second = one_blas_thread(), one_blas_thread()
    callers = threadpool_limits(2, "blas")
    with ThreadPoolExecutor(1) as other:
        first.__enter__()
        other.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        other.submit(second.__exit__, None, None, None).result()
    found = blas_threads()
    callers.restore_original_limits()
    assert found == {2}
