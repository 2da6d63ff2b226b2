import pytest
import yaml


@pytest.fixture
def start_agent(fcwatch, mosquitto, subscribe, tmp_path):
    """start_agent(**config) gives a running `fcwatch run`, once it is online."""

    def start(**config):
        (tmp_path / "agent.yaml").write_text(yaml.safe_dump({"format": 1, **config}))
        statuses = subscribe("fcwatch/agents/+/status")
        agent = fcwatch.spawn("run", "agent.yaml", "--broker", mosquitto.url, "--state-dir", "state")
        statuses.wait_for(lambda message: not message.retain and message.json["status"] == "online")
        return agent

    return start
