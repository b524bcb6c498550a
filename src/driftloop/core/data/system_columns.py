"""The columns that Driftloop adds to the rows that it reads. Times are microseconds since 1970 in UTC."""

PREFIX = "__driftloop_"

TIME = f"{PREFIX}time"  # of the prediction

# A log row appears once for each delivery of its label.
ARRIVED = f"{PREFIX}arrived"  # when this delivery came
REPLACED = f"{PREFIX}replaced"  # when the next one came
FIRST = f"{PREFIX}first"  # when the first one came
DELIVERY = f"{PREFIX}delivery"  # 1, 2, ...; absent where labels are in the log itself

BUSINESS = f"{PREFIX}business"  # the value of `business.metric`
CONTROL = f"{PREFIX}control"  # 1 for a row of the control group, else 0
OFFLINE = f"{PREFIX}offline:"  # before a feature's name, its offline value; alone, 1 if the row was found offline
RAW = f"{PREFIX}raw:"  # before a sensitive column's name, its unmasked value, which only a model may see
ROW_HASH = f"{PREFIX}hash"  # by which a warehouse samples rows
