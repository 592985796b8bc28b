"""Every method on sizes it was not tuned for, in every form of input and way of running."""

import contextlib
import functools
import warnings
from collections.abc import Iterator

import numpy as np

import unmix
from harness import Native, Row, memory_taken, race, selected
from workloads import METHODS, Form, Workload

USUAL = Form("float32")
FORMS = [USUAL, Form("float64", double=True), Form("strided", strided=True), Form("tiny", size=0)]


@contextlib.contextmanager
def instruction_set(name: str) -> Iterator[None]:
    usual = unmix.instruction_set()
    unmix.set_instruction_set(name)
    yield
    unmix.set_instruction_set(usual)


def beside_peer(case: str, work: Workload) -> Row:
    ours, theirs = race(functools.partial(work.ours, threads=1), work.peer, seconds=0.15)
    return Row(case, ours / work.units, work.peer_name, theirs / work.peer_units, flops=work.flops)


def inputs(native: Native) -> Iterator[Row]:
    for case, workload, takes_complex in selected(METHODS):
        for form in FORMS + [Form("complex", is_complex=True)] * takes_complex:
            yield beside_peer(f"{case}, {form.name}", workload(form))
        if "avx512" in unmix.instruction_sets():
            work = workload(USUAL)
            with instruction_set("avx2"):
                yield beside_peer(f"{case}, AVX2", work)


def scaling(native: Native) -> Iterator[Row]:
    for case, workload, _ in selected(METHODS):
        usual, large = (workload(form).ours for form in (USUAL, Form("large", size=10)))
        small, one, two = race(
            functools.partial(usual, threads=1),
            functools.partial(large, threads=1),
            functools.partial(large, threads=2),
            seconds=0.2,
            rounds=2,
        )
        (less, _), (more, result) = (
            memory_taken(functools.partial(work, threads=1)) for work in (usual, large)
        )
        note = f"memory {less:.1f} MB, then {more:.1f}"
        yield Row(f"{case}, 10x the data", one, "10x the usual time", 10 * small, 0.8, note)
        same = np.array_equal(result, large(threads=2))
        note = "identical bits" if same else "THE BITS DIFFER"
        yield Row(f"{case}, two threads", two, "one thread", one, 1.7, note)


warnings.simplefilter("ignore")
SECTIONS = [inputs, scaling]
