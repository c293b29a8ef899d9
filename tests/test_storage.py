import copy
import json
import pickle
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import jaxsr
from jaxsr.estimators.documents import checksum

# Written by format version 1. Later versions must still open it.
VERSION_1 = Path(__file__).parent / "data" / "model_version_1.json"


def test_a_version_1_file_opens():
    model = jaxsr.load(VERSION_1)
    frame = pd.DataFrame({"t": [3.0], "speed (m/s)": [2.0]})
    assert model.predict(frame).tolist() == [2.5 * 2.0 * 3.0**2]
    assert [(entry.size, entry.loss) for entry in model.front_] == [(1, 9.5), (7, 0.25), (9, 0.24)]
    assert (model.max_size, model.operators, model.report_.rows) == (20, ["add", "mul"], 50)
    assert model.best_.ranges == ((0.0, 10.0), (1.0, 5.0))


def test_a_version_1_file_with_controls_and_two_targets_opens():
    model = jaxsr.load(VERSION_1.with_name("model_with_controls_version_1.json"))
    np.testing.assert_allclose(model.predict([[2.0, 3.0]]), [[2.6 * 6, 1.3 * 1.5]], rtol=1e-9)
    assert model.loss == jaxsr.Loss("huber", 0.5)
    assert model.constraints.max_depth == 6
    assert [sorted(parts) for parts in model.parts_] == [["f", "g"]] * 2
    assert model.constants_with_units()[1][1]["c0"].dimensionless
    assert model.predict_interval([[2.0, 3.0]], sigma=0.1)[0].shape == (1, 2)


def test_a_version_1_file_of_an_implicit_model_opens():
    model = jaxsr.load(VERSION_1.with_name("model_implicit_version_1.json"))
    assert [str(equation) for equation in model.equations_] == ["x0**2 + x1**2 - 1"]
    assert model.distance([[0.6, 0.8]]) == pytest.approx(0, abs=1e-12)


def test_a_regressor_survives_whole(tmp_path):
    model = jaxsr.load(VERSION_1).set_params(max_size=np.int64(9), operators=("add", "div"))
    del model.feature_names_in_
    jaxsr.save(model, str(tmp_path / "model.json"))
    loaded = jaxsr.load(str(tmp_path / "model.json"))
    assert (loaded.front_, loaded.report_) == (model.front_, model.report_)
    assert (loaded.max_size, loaded.operators, loaded.n_features_in_) == (9, ["add", "div"], 2)
    assert not hasattr(loaded, "feature_names_in_")
    assert [path.name for path in tmp_path.iterdir()] == ["model.json"]


def test_reformatting_is_not_editing(tmp_path):
    document = json.loads(VERSION_1.read_text())
    (tmp_path / "model.json").write_text(json.dumps(document, sort_keys=True), "utf-8-sig")
    assert jaxsr.load(tmp_path / "model.json").front_ == jaxsr.load(VERSION_1).front_


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-40], "truncated"),
        (lambda data: data.replace(b"2.5*", b"3.5*"), "edited"),
        (lambda data: data.replace(b'"version": 1', b'"version": 2'), "version 2.*Upgrade"),
        (lambda data: b"[1, 2]", "not written by jaxsr"),
        (lambda data: b"[" * 100_000, "not JSON"),
        (lambda data: pickle.dumps(print), "not JSON"),
    ],
)
def test_damaged_files_are_refused(tmp_path, damage, message):
    (tmp_path / "model.json").write_bytes(damage(VERSION_1.read_bytes()))
    with pytest.raises(ValueError, match=f"Cannot load .*model.json.*{message}"):
        jaxsr.load(tmp_path / "model.json")


def places(value):
    keys = value if isinstance(value, dict) else range(len(value) if type(value) is list else 0)
    for key in keys:
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("name", ["model", "model_with_controls", "model_implicit"])
def test_any_field_may_be_wrong_even_with_a_right_checksum(tmp_path, name):
    text = VERSION_1.with_name(f"{name}_version_1.json").read_text()
    original, generator = json.loads(text), random.Random(0)
    for _ in range(300):
        document = copy.deepcopy(original)
        holder, key = generator.choice(list(places(document)))
        holder[key] = generator.choice([None, -1, 10**400, 0.5, True, "exit()", [], [[]], {}])
        document["checksum"] = checksum(document)
        (tmp_path / "model.json").write_text(json.dumps(document))
        try:
            jaxsr.load(tmp_path / "model.json")
        except ValueError as error:
            assert str(error).startswith("Cannot load")


def test_a_failed_write_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    jaxsr.save(jaxsr.parse("x"), tmp_path / "model.json")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError):
        jaxsr.save(jaxsr.parse("2*x"), tmp_path / "model.json")
    assert [str(jaxsr.load(path)) for path in tmp_path.iterdir()] == ["x"]


def test_only_fitted_models_are_saved(tmp_path):
    with pytest.raises(NotFittedError):
        jaxsr.save(jaxsr.SymbolicRegressor(), tmp_path / "model.json")
    with pytest.raises(TypeError, match=r"save\(model, path\)"):
        jaxsr.save("2*x", tmp_path / "model.json")
