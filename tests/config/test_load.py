import pytest

from driftloop.config import load_folder
from driftloop.errors import InputError
from tests.config.support import GOOD, load


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD.replace("timestamp", "timestmp"), r"m.yaml:4: unknown key 'source.timestmp'. Did you mean 'timestamp'"),
        (GOOD + "alarms: {mute: [{start: 2025-01-01, end: 2025-01-02, reasn: x}]}", "m.yaml:7.*Did you mean 'reason'"),
        (GOOD.replace("1d", "7h"), "m.yaml:5: window: .*divide a day"),
        (GOOD.replace("1d", "0d"), "window"),
        (GOOD.replace("1d", "daily"), "not a duration"),
        (GOOD.replace("2025-03-03", "2025-01-06"), "end must be after start"),
        (GOOD.replace("2025-03-03", "03/03/2025"), "not a date"),
        (GOOD.replace("window: 1d\n", ""), "window is required"),
        (GOOD + "window: 1h\n", "m.yaml:7: 'window' is given twice"),
        (GOOD + "timezone: Europe/Berln", "Europe/Berlin"),
        (GOOD + "labels: {table: t, column: y}", "need source.id"),
        (GOOD + "model: {task: multiclass, score: p}", "maps each class"),
        (GOOD + "checks: [autoencodr]", "Did you mean 'autoencoder'"),
        (GOOD + "checks: [ddm]", "needs labels"),
        (GOOD + "retrain: {trainer: 'a.py:f', dag_id: d}", "exclude each other"),
        (GOOD + "features: [a\n", r"m.yaml:\d+: not valid YAML"),
        (GOOD + "features: " + "[" * 30, "nests deeper"),
        (
            GOOD + "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
            "expands to over",
        ),
        (b"name: \xe9", "UTF-8"),
        ("", "expected the keys"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_an_error_names_its_place_and_remedy(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


def test_a_password_is_never_echoed(tmp_path):
    with pytest.raises(InputError) as raised:
        load(tmp_path, GOOD.replace("path: log.csv", "url_env: postgresql://me:hunter2@db/x\n  table: t"))
    assert "hunter2" not in str(raised.value)


def test_names_stay_as_written_however_the_file_was_saved(tmp_path):
    monitor = load(tmp_path, b"\xef\xbb\xbf" + (GOOD + "features: [no, 007, 1e3]\n").replace("\n", "\r\n").encode())
    assert monitor.features == ("no", "007", "1e3")


def test_a_broken_or_repeated_monitor_leaves_the_others(tmp_path):
    files = {
        "a.yaml": GOOD,
        "b.yml": GOOD,
        "c.yaml": "name: [",
        "d.yaml": GOOD.replace("name: m", "name: d"),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monitors, problems = load_folder(tmp_path)
    assert [monitor.name for monitor in monitors] == ["m", "d"]
    assert "is taken" in problems[0]
    assert "c.yaml" in problems[1]
