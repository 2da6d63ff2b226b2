"""Diagnoses a log with pandas and a pickled scikit-learn pipeline. Usage: pandas_script.py MODEL LOG"""

import pickle
import sys
from pathlib import Path

import pandas as pd

pipeline = pickle.loads(Path(sys.argv[1]).read_bytes())
log = pd.read_csv(sys.argv[2])
log["diagnosis"] = pipeline.predict(log.drop(columns=["time", "label"]).to_numpy())
print(log.loc[log["diagnosis"] != log["diagnosis"].shift(), ["time", "diagnosis"]])
