import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import jaxsr
from jaxsr.estimators.host import views

X = np.linspace(0.5, 3, 120)[:, None]
Y = 1.7 * np.exp(-0.43 * X[:, 0]) + 0.01 * (np.arange(120) ** 2 * 37 % 101 / 50 - 1)
SHORT_LEG = 6


@pytest.fixture(autouse=True)
def short_legs(monkeypatch):
    monkeypatch.setattr(views, "LONGEST_LEG", SHORT_LEG)


def regressor(**options):
    return jaxsr.SymbolicRegressor(**{"max_evaluations": 300_000, "random_state": 3} | options)


def leg(path):
    return json.loads(path.read_text())["targets"]["0"]["leg"] if path.exists() else 0


def test_a_killed_fit_resumes_to_the_same_answer(tmp_path):
    path = tmp_path / "fit.json"
    process = subprocess.Popen([sys.executable, __file__, str(path)])
    try:
        while leg(path) < 1 and process.poll() is None:
            time.sleep(0.02)
    finally:
        process.kill()
    assert process.wait() != 0
    seen = []
    resumed = regressor().fit(X, Y, checkpoint=path, callback=lambda _, r: seen.append(r))
    alone = regressor().fit(X, Y)
    assert seen[0].evaluations > 10_000
    assert resumed.front_ == alone.front_
    assert resumed.report_.evaluations == alone.report_.evaluations


@pytest.mark.parametrize("options", [{"loss": "absolute"}, {"template": "f(x0) + c"}])
def test_a_short_fit_is_extended_to_the_answer_of_a_long_one(options, tmp_path):
    path, y = tmp_path / "fit.json", np.column_stack([Y, Y[::-1]])
    regressor(max_evaluations=60_000, random_state=None, **options).fit(X, y, checkpoint=path)
    options = options | {"max_evaluations": 110_000}
    resumed = regressor(random_state=None, **options).fit(X, y, checkpoint=path)
    alone = regressor(random_state=resumed.report_[0].seed, **options).fit(X, y)
    assert resumed.front_ == alone.front_


def test_a_full_disk_costs_neither_the_fit_nor_the_last_checkpoint(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    def fill_disk(front, report):
        monkeypatch.setattr("os.fsync", full_disk)

    model, path = regressor(max_evaluations=420_000), tmp_path / "fit.json"
    with pytest.warns(UserWarning, match="could not be updated"):
        model.fit(X, Y, checkpoint=path, callback=fill_disk)
    assert model.score(X, Y) > 0.999
    assert json.loads(path.read_text())["targets"]["0"]["leg"] == 0


def test_a_checkpoint_of_format_1_still_opens(tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "data" / "checkpoint_version_1.json", tmp_path)
    rounded = np.round(X, 6), np.round(Y, 6)
    model = regressor(max_evaluations=1).fit(*rounded, checkpoint=path)
    assert model.report_.evaluations > 49_000
    assert model.score(X, Y) > 0.999


@pytest.mark.parametrize(
    ("spoil", "options", "y", "message"),
    [
        (str, {}, 2 * Y, "fit with other data"),
        (str, {"max_size": 39}, Y, "fit with other max_size"),
        (lambda text: text[:-40], {}, Y, "truncated"),
        (lambda text: text.replace('"leg": 0', '"leg": 1'), {}, Y, "edited"),
        (lambda text: text.replace('"version": 1', '"version": 99'), {}, Y, "Upgrade"),
        (lambda text: "my notes", {}, Y, "not JSON"),
    ],
)
def test_another_file_is_refused_and_left_alone(spoil, options, y, message, tmp_path):
    path = tmp_path / "fit.json"
    regressor(max_evaluations=1).fit(X, Y, checkpoint=path)
    path.write_text(text := spoil(path.read_text()))
    with pytest.raises(ValueError, match=message):
        regressor(**options).fit(X, y, checkpoint=path)
    assert path.read_text() == text


if __name__ == "__main__":
    views.LONGEST_LEG = SHORT_LEG
    regressor().fit(X, Y, checkpoint=sys.argv[1])
