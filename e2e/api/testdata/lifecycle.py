"""Takes a connector through its life with kafka-connect-py. Arguments: a worker's URL, and settings as JSON."""

import json
import sys
import time

import requests
from kafka_connect import KafkaConnect

NAME = "orders"
client = KafkaConnect(url=sys.argv[1])
settings = {**json.loads(sys.argv[2]), "name": NAME}
topic = settings["topic.prefix"] + "t"


def equal(got, want):
    assert got == want, f"got {got!r}, want {want!r}"


def status_of_failure(action):
    try:
        action()
    except requests.HTTPError as error:
        return error.response.status_code
    return None


def await_equal(read, want):
    deadline = time.monotonic() + 90
    while (got := read()) != want:
        assert time.monotonic() < deadline, f"still {got!r}, want {want!r}"
        time.sleep(0.05)


def states():
    status = client.get_connector_status(NAME)
    return [unit["state"] for unit in [status["connector"], *status["tasks"]]]


equal(sorted(client.get_cluster_info()), ["commit", "kafka_cluster_id", "version"])
equal([plugin["class"] for plugin in client.list_connector_plugins()][0], settings["connector.class"])
equal(client.validate_connector_config("JdbcSourceConnector", settings)["error_count"], 0)
equal(client.validate_connector_config("JdbcSourceConnector", {**settings, "tasks.max": "0"})["error_count"], 1)

equal(client.create_connector({"name": NAME, "config": settings})["config"], settings)
await_equal(lambda: status_of_failure(states), None)
await_equal(states, ["RUNNING", "RUNNING"])
equal(client.list_connectors(), [NAME])
equal(list(client.list_connectors(expand="status", state="running")), [NAME])
equal(client.get_connector(NAME)["tasks"], [{"connector": NAME, "task": 0}])
equal([task["id"] for task in client.list_connector_tasks(NAME)], [{"connector": NAME, "task": 0}])
equal(client.get_connector_task_status(NAME, 0)["state"], "RUNNING")
await_equal(lambda: client.list_connector_topics(NAME), {NAME: {"topics": [topic]}})
client.reset_connector_topics(NAME)
await_equal(lambda: client.list_connector_topics(NAME), {NAME: {"topics": []}})

client.pause_connector(NAME)
await_equal(states, ["PAUSED", "PAUSED"])
client.resume_all_connectors(state="paused")
await_equal(states, ["RUNNING", "RUNNING"])

equal(client.restart_connector(NAME), None)
equal(client.restart_connector(NAME, include_tasks=True)["tasks"][0]["state"], "RESTARTING")
await_equal(states, ["RUNNING", "RUNNING"])
client.restart_connector_task(NAME, 0)
await_equal(states, ["RUNNING", "RUNNING"])

settings["poll.interval.ms"] = "150"
equal(client.update_connector(NAME, settings)["config"], settings)
equal(client.get_connector_config(NAME), settings)

client.stop_connector(NAME)
await_equal(states, ["STOPPED"])
client.resume_connector(NAME)
await_equal(states, ["RUNNING", "RUNNING"])

client.delete_connector(NAME)
equal(client.list_connectors(), [])
equal(status_of_failure(lambda: client.get_connector(NAME)), 404)
