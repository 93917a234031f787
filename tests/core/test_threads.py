import os
import threading

import pytest

from vitriol.core.compute.threads import spreading


@pytest.mark.skipif(len(getattr(os, "sched_getaffinity", lambda _: [])(0)) < 2, reason="needs Linux and two cores")
def test_the_last_threads_started_share_out_the_cores_and_no_other_is_bound():
    done, allowed = threading.Event(), os.sched_getaffinity(0)
    threads = [threading.Thread(target=done.wait) for _ in range(3)]
    with spreading(2):
        for thread in threads:
            thread.start()
    other, first, second = (os.sched_getaffinity(thread.native_id) for thread in threads)
    done.set()
    assert first | second == other == os.sched_getaffinity(0) == allowed
    assert not first & second
