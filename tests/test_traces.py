import jax
import numpy as np
import pytest

from jaxsr.estimators.traces import traced_once

X = np.arange(3, dtype=np.float32)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    settings = {"jax_enable_compilation_cache": True, "jax_compilation_cache_dir": str(tmp_path)}
    values = jax.config.values | settings
    monkeypatch.setattr(type(jax.config), "values", values)
    return tmp_path


def is_traced(name="double", x=X):
    calls = []

    def double(table):
        calls.append(table)
        return {"twice": 2 * table["x"]}

    result = traced_once(double, name, ({"x": x},), {"twice": 0})({"x": x + 1})
    np.testing.assert_array_equal(result["twice"], 2 * x + 2)
    return bool(calls)


def test_a_function_is_traced_once_for_each_name_and_shape(folder):
    assert [is_traced(), is_traced()] == [True, False]
    assert [is_traced("other"), is_traced(x=X[:2]), is_traced()] == [True, True, False]


def test_a_damaged_trace_is_replaced(folder):
    is_traced()
    (path,) = folder.iterdir()
    path.write_bytes(path.read_bytes()[:-9])
    assert [is_traced(), is_traced()] == [True, False]


def test_a_cache_that_cannot_be_written_does_no_harm(folder):
    folder.rmdir()
    assert [is_traced(), is_traced()] == [True, True]
