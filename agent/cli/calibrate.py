"""`fcwatch calibrate`: one unit's own copy of a model, from a log of it running healthy."""

import logging
from pathlib import Path

import click
import msgspec
import numpy as np

from agent.core.calibration import calibrate_model
from agent.offline.tally import period_problem, usual_step
from fcwatch.errors import InputError
from fcwatch.files import refuse_overwrite
from fcwatch.logs.options import LogOptions, log_options
from fcwatch.logs.reader import read_whole
from fcwatch.model import CALIBRATION_KEY, parse_model, read_model_file, save_model, with_metadata
from fcwatch.profile import STOPPED
from fcwatch.text import harmless, time_text

log = logging.getLogger(__name__)

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("log_path", metavar="HEALTHY_LOG", type=_FILE)
@click.option("--model", "model_name", required=True, metavar="pemfc|sofc|FILE", help="The model to adapt.")
@click.option("--out", required=True, type=_FILE, metavar="UNIT.onnx", help="The unit's model, to write.")
@log_options
def calibrate(log_path: Path, model_name: str, out: Path, options: LogOptions) -> None:
    """Adapt a model to one unit from a log in which it is healthy and its load moves."""
    refuse_overwrite(out, log_path, model_name)
    content = read_model_file(model_name)
    model = parse_model(content, model_name)
    healthy = read_whole(log_path, model.profile, options=options, progress="Reading")
    if healthy.labels is not None:
        faulty = ~np.isin(healthy.labels, ("", STOPPED, *model.profile.states))
        if faulty.any():
            row = faulty.argmax()
            raise InputError(
                f"{log_path}: labelled {healthy.labels[row]} from {time_text(healthy.times[row])}; "
                "a calibration would learn that as normal, so give a log that is healthy throughout"
            )
    if problem := period_problem(model.profile, usual_step(healthy.times)):
        raise InputError(f"{log_path}: {problem}")
    calibration = calibrate_model(model, str(log_path), healthy.times, healthy.values)
    calibration = msgspec.structs.replace(calibration, log=harmless(log_path.name))
    save_model(with_metadata(content, CALIBRATION_KEY, calibration), out)
    log.info("Wrote %s: %s, calibrated on %.0f s of running.", out, model.profile.name, calibration.seconds)
