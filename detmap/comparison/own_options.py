"""The options that a config file gives to single models, in its ``[models.NAME]`` tables."""

from collections.abc import Collection

from detmap.errors import InputError, first_few, quote
from detmap.settings.options import Options


def check_tables(options: Options, *, unscored: Collection[str], scored: Collection[str]) -> None:
    """Refuse a table that cannot be applied, or whose name may be mistyped.

    Args:
        unscored: the names of the models that come as detections.
        scored: the names of those that come as results.
    """
    tables = options.reading.by_model
    for name in scored:
        if tables.get(name):
            raise InputError(
                f"{options.run.config}: [models.{name}]: {quote(name)} is a result, which has been scored already. "
                "Give its detections, or remove the table."
            )
    # One file may serve several comparisons, so a spare table is fine unless it could be meant for a model here.
    spare = [name for name in tables if name not in unscored and name not in scored]
    without_table = [name for name in unscored if name not in tables]
    if spare and without_table:
        raise InputError(
            f"{options.run.config}: [models.{spare[0]}] names no model of this comparison, while there is no table "
            f"for {first_few(without_table)}. Correct the name, or give each model a table, which may be empty."
        )
