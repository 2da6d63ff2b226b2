"""Configs as `run` and `check` read them."""

import pytest

from agent.setup import Launch
from fcwatch.errors import InputError
from tests.support import free_port


def load(tmp_path, text, **options):
    (tmp_path / "config.yaml").write_text(text)
    return Launch(tmp_path / "config.yaml", **options).load()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "empty"),
        ("format: 2", "line 1.*upgrade"),
        ("units:\n  sofc/a1:\n    actuat: []", "line 3.*did you mean 'actuate'"),
        ("units:\n  sofc/a1:\n    actuate: [shut_down]", "line 3.*trained or calibrated"),
        ("units:\n  sofc/a1: {simulated: true, actuate: [shutdown]}", "did you mean 'shut_down'"),
        ("units:\n  sofc/a1: {simulated: true, actuate: [inspect]}", "no command 'inspect'"),
        ("units:\n  sofc/a1:\n    alarms: {carbon_depositon: {}}", "line 3.*'carbon_deposition'"),
        ("units:\n  a1: {}", "line 2.*PLANT/UNIT"),
        ("units:\n  sofc/+: {}", "PLANT/UNIT"),
        ("units:\n  sofx/a1: {}", "did you mean 'sofc'"),
        ("units:\n  sofc/a1: {model: pemfc}", "for the plant 'pemfc'"),
        ("models: [missing.onnx]", "line 1.*no such model"),
        ("models: [sofc, sofc]", "two models"),
        ("serve: ['#']", "PLANT/UNIT"),
        ("serve: []", "nothing is left"),
        ("agent: a/b", "line 1"),
        ("broker: mqtt://kim:secret@127.0.0.1", "^(?!.*secret).*must not hold"),
        ("broker: {password:secret}", "^(?!.*secret).*space after the colon"),
        ('state_dir: "D:\\01"', "line 1.*NUL"),
        ("broker: {username: kim, password_file: missing}", "cannot read the password"),
    ],
)
def test_mistake_is_named(tmp_path, text, complaint):
    with pytest.raises(InputError, match=complaint):
        load(tmp_path, text)


def test_paths_start_at_the_config_and_options_win(tmp_path):
    text = "state_dir: state\nbroker: {url: 'mqtt://127.0.0.1:1', prefix: site/fc}"
    setup = load(tmp_path, text, broker={"url": "mqtt://127.0.0.1:2"}, models=("sofc",))
    assert (setup.state_dir, setup.broker.port, setup.broker.prefix) == (tmp_path / "state", 2, "site/fc")
    assert setup.plant_names == ("sofc",)


def test_filters_never_overlap(tmp_path):
    setup = load(tmp_path, "serve: [sofc/+, +/a1]\nunits: {sofc/a2: , pemfc/a3: }")
    assert setup.filters == {"sofc/+", "pemfc/a1", "pemfc/a3"}


def test_check_passes_and_names_a_missing_broker(fcwatch, mosquitto, tmp_path):
    lines = fcwatch.run("check", "--broker", mosquitto.url, "--state-dir", "state").stdout.splitlines()
    assert [line.split()[:2] for line in lines] == [
        ["ok", part] for part in ("config", "model", "model", "disk", "broker")
    ]
    assert not (tmp_path / "state").exists()
    assert "refused" in fcwatch.run("check", "--broker", f"mqtt://127.0.0.1:{free_port()}", code=1).stderr
