"""Settings files are read within limits."""

import gzip

import numpy as np
import pytest

from treatwise import files
from treatwise.errors import InputError
from treatwise.files import read_json, read_toml


@pytest.mark.parametrize(("read", "text"), [(read_toml, 'a = "é"\r\n'), (read_json, '{"a": "é"}')])
def test_a_byte_order_mark_changes_nothing(tmp_path, read, text):
    (tmp_path / "f").write_bytes(text.encode("utf-8-sig"))
    assert read(tmp_path / "f") == {"a": "é"}


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (read_toml, b"a = 1\nb = \n", "TOML.*line 2"),
        (read_toml, b"a = 1\nb = '\xe9'", "line 2 is not UTF-8"),
        (read_toml, b"a = " + b"[" * 5000 + b"]" * 5000, "nested"),
        (read_toml, b"[" + b"a." * 300 + b"a]", "nested"),
        (read_toml, b"\n" + b"a . 'b'." * 400_000 + b"a = 1", "line 2 has a key nested"),
        (read_toml, b"a = [{b = 1, " + b'"c".' * 40 + b"d = 1}]", "line 1 has a key nested"),
        (read_toml, b"[a]\nb = [1, 5e-324]", "a.b = 4.94066e-324 is too far from 1"),
        (read_toml, b"a = 9223372036854775808", "a is too long a whole number"),
        (read_toml, b" " * (files.MAX_TOML_BYTES + 1), "limit of 4 MB"),
        (read_json, b'{\n"a": }', "JSON.*line 2"),
        (read_json, b"[" * 100_000, "nested"),
        (read_json, b"9" * 5000, "JSON"),
        (read_json, b'{"a": 1, "a": 2}', "'a' is given twice"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_document_is_refused_by_name(tmp_path, read, content, message):
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(InputError, match=f"bad: .*{message}"):
        read(tmp_path / "bad")


@pytest.mark.parametrize("value", [".".join("a" * 40), [".G30."] * 40])
def test_dots_in_a_value_or_a_comment_are_no_key(value):
    assert files.parse_toml(f"# {value}\ncodes = {value!r}") == {"codes": value}


def test_a_wide_table_of_rare_codes_is_not_taken_for_a_bomb():
    rng, cells = np.random.default_rng(1), np.full((50, 20_000), "0")
    cells[np.arange(50)[:, None], rng.integers(20_000, size=(50, 5))] = "1"
    text = "\n".join(map(",".join, cells.tolist())).encode()
    packed = gzip.compress(text, 6)
    assert len(text) > 500 * len(packed)
    files.check_expansion(100 * len(text), 100 * len(packed))
