# One of several agents that share a broker on another machine, each with units of its own.
format: 1
agent: sofc-hall
state_dir: /var/lib/fcwatch

broker:
  url: mqtts://broker.example.com
  username: agent
  password_file: /etc/fcwatch/password
  ca_file: /etc/fcwatch/ca.crt

models: [sofc]
serve: [sofc/+]
units:
  sofc/a1:
    no_data_after: 120
limits:
  units: 2500
