from contextlib import closing
from functools import partial

import pytest
from tasks import chatter, die, fail

from autotile.search.workers import Lost, Processes


def run(count, *tasks):
    with closing(Processes(count)) as processes:
        return list(processes.run(tasks))


def test_messages_come_with_their_tasks_index():
    messages = run(2, *(partial(chatter, word) for word in "abc"))
    by_task = sorted(messages, key=lambda message: message[0])
    assert by_task == [(0, "a"), (0, "A"), (1, "b"), (1, "B"), (2, "c"), (2, "C")]


def test_a_task_that_kills_every_worker_is_given_up_alone():
    assert run(1, die, partial(chatter, "a")) == [(0, Lost(3)), (1, "a"), (1, "A")]


def test_a_tasks_exception_is_raised():
    with pytest.raises(LookupError, match="no such thing"):
        run(1, fail)
