"""Lets a monitor's file name a level that its results hide, in a threshold or a mute."""

from dataclasses import replace

from driftloop.core.data.settings import AlarmSettings
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.profiling.schema import ProfileSchema


def with_hidden_names(settings: AlarmSettings, schema: ProfileSchema) -> AlarmSettings:
    """The settings, with each segment and each level's metric under the name that its series has."""
    columns = {column.name: column for _, column in schema.columns_of(CategoricalColumn)}

    def level_name(column: str | None, level: str) -> str:
        return (columns[column].names.known_names([level])[0] if column in columns else None) or level

    def segment_name(segment: str) -> str:
        column, equals, level = segment.partition("=")
        return column + equals + level_name(column, level)

    def metric_name(column: str | None, metric: str) -> str:
        kind, colon, level = metric.partition(":")
        return kind + colon + level_name(column, level)

    return replace(
        settings,
        thresholds=tuple(
            replace(each, segment=segment_name(each.segment), metric=metric_name(each.column, each.metric))
            for each in settings.thresholds
        ),
        muted_columns=tuple(replace(mute, segment=segment_name(mute.segment)) for mute in settings.muted_columns),
    )
