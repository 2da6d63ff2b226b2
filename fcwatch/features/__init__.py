"""From samples to a model's inputs: the one implementation, used by training and by the agent.

`timeline` puts a unit's samples on a regular grid, in blocks of one hop. `extractor` takes the blocks of
many units at once through `sensors`, `baseline` and `windows`. Its arrays are [unit, time, signal], so
that a fleet's newest blocks and one long log take the same path and give the same numbers.
"""
