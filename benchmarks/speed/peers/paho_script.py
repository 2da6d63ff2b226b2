"""The usual monitor: paho, json and onnxruntime. Usage: paho_script.py PORT MODEL EVERY

It scores every EVERY-th message of a unit, all samples of a message in one call, and publishes each change
of diagnosis. A message on `peer/ask` is answered with the number of samples so far.
"""

import json
import sys
from collections import Counter

import numpy as np
import onnxruntime
import paho.mqtt.client as paho

SIGNALS = (
    "stack_current",
    "stack_voltage",
    "compressor_speed",
    "compressor_outlet_pressure",
    "compressor_voltage",
    "compressor_current",
    "hydrogen_inlet_pressure",
    "air_inlet_pressure",
)


class Monitor:
    def __init__(self, model, every):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the default pool spins, which would count against this script
        self.session = onnxruntime.InferenceSession(model, options)
        (given,) = self.session.get_inputs()
        # fcwatch's graph takes more features than there are signals; repeats stand in for them.
        self.name, self.columns = given.name, (SIGNALS * 100)[: given.shape[1]]
        self.label = [self.session.get_outputs()[0].name]
        self.every = int(every)
        self.messages, self.diagnoses, self.samples = Counter(), {}, 0

    def handle(self, topic, payload):
        """The topic and payload to publish, if any."""
        if topic == "peer/ask":
            return "peer/answer", str(self.samples)
        samples = json.loads(payload)
        samples = samples if isinstance(samples, list) else [samples]
        self.samples += len(samples)
        self.messages[topic] += 1
        if self.messages[topic] % self.every:
            return None
        rows = np.array([[sample[name] for name in self.columns] for sample in samples], dtype=np.float32)
        diagnosis = int(self.session.run(self.label, {self.name: rows})[0][-1])
        if self.diagnoses.get(topic) == diagnosis:
            return None
        self.diagnoses[topic] = diagnosis
        return topic.replace("telemetry", "state"), json.dumps({"diagnosis": diagnosis})


TOPICS = [("fcwatch/pemfc/+/telemetry", 1), ("peer/ask", 1)]

if __name__ == "__main__":
    monitor = Monitor(*sys.argv[2:])

    def on_message(client, _userdata, message):
        if answer := monitor.handle(message.topic, message.payload):
            client.publish(*answer, qos=1)

    client = paho.Client(paho.CallbackAPIVersion.VERSION2)
    client.on_connect = lambda client, *_: client.subscribe(TOPICS)
    client.on_subscribe = lambda *_: print("is online", flush=True)
    client.on_message = on_message
    client.connect("127.0.0.1", int(sys.argv[1]))
    client.loop_forever()
