import itertools
import os
import time

import pytest

from utterset.pipeline.lookahead import ahead


@pytest.mark.parametrize("threads", [0, 1, 3])
def test_results_keep_their_order_and_an_error_its_place(threads):
    def make(number):
        time.sleep(number % 3 / 500)
        return 1 // (number != 7) * number

    found = []
    with pytest.raises(ZeroDivisionError):
        found.extend(ahead(make, itertools.count(), threads))
    assert found == list(range(7))
    assert list(ahead(make, range(5), threads)) == list(range(5))


@pytest.mark.parametrize("threads", [0, 3])
def test_a_stray_stop_is_an_error_and_not_the_end(threads):
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(ahead(lambda number: next(iter(range(3 - number))), range(5), threads))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_goes_on_where_its_parent_was():
    numbers = ahead(int, range(9), 2)
    assert next(numbers) == 0
    if not (child := os.fork()):
        os._exit(list(numbers) != list(range(1, 9)))
    assert os.waitpid(child, 0)[1] == 0
    assert list(numbers) == list(range(1, 9))
