"""The cache of language models' answers."""

import os

import pytest

from treatwise.language.store import Store


@pytest.mark.parametrize("size", [0, 50, 4096, 20_000, -4096, -100])
def test_a_cache_that_was_cut_short_gives_nothing_wrong_and_works_again(private_cache, size):
    values = {bytes([k]): bytes([k]) * 9000 for k in range(1, 9)}
    store, path = Store("chat"), private_cache / "chat.sqlite"
    store.put(values)
    store.close()
    os.truncate(path, size % path.stat().st_size)
    store = Store("chat")
    assert store.get(values) == {}
    store.put(values)
    assert store.get(values) == values
    store.close()
