# The agent's config; docs/config.md has every key. After a change: systemctl reload fcwatch
format: 1
state_dir: /var/lib/fcwatch

broker:
  url: mqtt://127.0.0.1:1883
  #username: agent
  #password_file: /etc/fcwatch/password

# The shipped models know only the simulators. Put your own in /etc/fcwatch/models/, and name them here.
models: [pemfc, sofc]
#models: [models/my-plant.onnx]

# A unit that is listed raises no_data even if it is never heard from.
#units:
#  sofc/a1: {}
