"""The functions that run users' trainers and models. `models` calls each in a process of its own."""

import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from driftloop.errors import InputError
from driftloop.pipeline.registry import SavedModel, local_modules
from driftloop.pipeline.retraining.outputs import OutputReader, Outputs
from driftloop.pipeline.user_code import (
    TrainingContext,
    UserCodeError,
    as_user_code_errors,
    call_trainer,
    load_function,
)


def train(
    *,
    trainer_spec: str,
    folder: Path,
    features: pd.DataFrame,
    labels: pd.Series,
    context: TrainingContext,
    champion: SavedModel | None,
    destination: SavedModel,
) -> None:
    """Call the trainer and save its model. A champion that cannot be loaded is given to it as None."""
    with as_user_code_errors("loading the trainer"):
        try:
            trainer = load_function(trainer_spec, folder)
        except InputError as error:
            print(error, file=sys.stderr)
            raise UserCodeError(f"cannot load {trainer_spec}", "`driftloop check` says why") from None
    if champion is not None:
        with suppress(UserCodeError), as_user_code_errors("loading the champion"):
            context = replace(context, champion=champion.load())
        if context.champion is None:
            print("The champion cannot be loaded, so the trainer is given None for it.", file=sys.stderr)
    model = call_trainer(trainer, features, labels, context)
    with as_user_code_errors("saving the trainer's model"):
        destination.save(model, list(features.columns), local_modules())


def feature_names(saved: SavedModel, subject: str, code_folder: Path | None) -> list[str] | None:
    """The names of the columns that a model takes, if it says."""
    _allow_imports_from(code_folder)
    with as_user_code_errors(f"loading {subject}"):
        return saved.features()


def predict(saved: SavedModel, features: pd.DataFrame, reader: OutputReader, code_folder: Path | None) -> Outputs:
    """Load a model, run it on these rows, and return its outputs if all are fit to serve."""
    _allow_imports_from(code_folder)
    with as_user_code_errors(f"loading {reader.subject}"):
        model, is_generic = saved.load_predictor(), saved.is_generic()
    with as_user_code_errors(reader.subject):
        return reader.run(model, features, is_generic=is_generic)


def _allow_imports_from(folder: Path | None) -> None:
    if folder is not None and str(folder) not in sys.path:
        sys.path.append(str(folder))
