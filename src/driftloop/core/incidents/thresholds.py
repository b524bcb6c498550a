"""The thresholds by which incidents are opened, grouped, diagnosed and closed.

They are tuned values, not derived ones. Each comment says what the value separates or trades off. After changing
one, run benchmarks/alarms.py and benchmarks/real_data.py.

A z is in sigmas of a window's noise. An effect is in the series' unit, which for a feature's level is its standard
deviation. A share is from 0 to 1.
"""

# Dating a finding.

ONSET_Z_CAP = 6  # an earlier window counts for no more than this, or than the newest, so one spike cannot set the date
ONSET_RUN_EXPONENT = 0.6  # 0.5 would suit independent windows; a little more discounts long, correlated runs
ASSUMED_ALARM_Z = 6  # stands in for the z of an alarm on a series that has no noise

# Broad changes. When many features move at once, the world has more likely changed than a feed has broken.

LARGE_EFFECT = 0.3  # a feature must move this far to count
BROAD_FEATURE_SHARE = 0.4
BROAD_MIN_FEATURES = 3  # so that one or two columns of a narrow table are not a broad change

# Whether a change is confined to one segment.

CONFINED_MAX_SHARE = 0.35  # the other rows have moved by less than this share of the segment's effect
CONFINED_MIN_Z = 3.5  # and the difference is more than noise

# Recovery. Lower values close incidents sooner, and reopen more of them.

RECOVERY_LLR = 5.0  # the log likelihood ratio at which a series is back to normal, for daily windows
RECOVERY_MIN_WINDOWS = 2  # one ordinary window can be luck
RECOVERY_MIN_SHIFT_Z = 2  # "still off" means at least this far, or the test could never tell it from normal
RECOVERY_MAX_SHIFT_Z = 4.0  # and at most this far, which bounds what one window can prove
RECOVERY_EFFECT_WEIGHT = 0.2  # the newest window's least weight in a finding's running effect
RECOVERED_MIN_EFFECT_SHARE = 1 / 2  # an effect under this share of the minimum effect is normal, whatever its z
RECOVERED_UNITS_PEAK_SHARE = 1 / 3  # likewise of a unit change's peak: the column may have drifted a little as well

# Closing an incident.

CLOSING_WAIT_SHARE = 1 / 4  # drift must stay away for this share of the time that it lasted
CLOSING_MAX_WAIT_WINDOWS = 7
RECURRENCE_WINDOWS = 28  # drift that returns within this many is recurring, and its incident waits up to this many
RECURRENCE_WAIT_FACTOR = 2  # times the gap after which it came back

# An incident is stored with every window, so its size is bounded. Faults are always kept.

MAX_FINDINGS_PER_SUBJECT = 8
MAX_FINDINGS = 500

# Grouping findings. Looser values give fewer incidents, and let an old one hide a new change.

INFLUENTIAL = 0.1  # a column with less influence than this cannot explain a move in the model's output
SHARP_ONSET_Z = 8.0  # with a z this large, the start is known to a window
VAGUE_ONSET_WINDOWS = 3  # and otherwise to this many
STEP_UP_SHARE = 0.75  # a chart stepped up with an incident if its mean z before was under this share of that after
LEANING_SHARE = 1 / 4  # a chart leant that way before its finding if its mean z was this share of that after
LEANING_MIN_Z = 2  # and that lean was more than noise

# Data faults. Looser values block retraining for real drift; tighter ones let a model train on a broken feed.

LOST_ROWS_RATIO = 0.7  # of the expected rows
EXTRA_ROWS_RATIO = 1.5
NULLS_MIN_RISE = 0.05  # as a share of the rows
RECODED_MIN_SHARE = 0.5  # of the rows have a level that the reference lacked
# A column's values come in runs, as weather does, if a window's commonest value is usually this far above the
# reference's, or above the second share. There a new level can fill a window.
RUNS_EXCESS_SHARE = 0.15
RUNS_SHARE = 0.8
IMPOSSIBLE_RANGES = 100  # a value this many of the reference's ranges outside it is impossible for any column
IMPOSSIBLE_MAX_MODE_SHARE = 0.5  # above this, as with rainfall, the range says little of what is possible

# A feed breaks at once, where the world mostly drifts.
ABRUPT_SHARE = 0.6  # of the whole effect came since the median of the last few windows
ABRUPT_BASE_WINDOWS = 3
ABRUPT_MIN_Z = 5.0  # for a column's raw mean or standard deviation to count as having moved

# Stuck values, as shares of the rows. One that was already common, such as a floor of zero, gains rows whenever its
# column shifts, so the commoner it was, the more it must gain.
STUCK_TAKEOVER_SHARE = 0.9  # nearly every row has the value
STUCK_LEVEL_MAX_EXPECTED = 0.7  # a level that usually fills more of a window than this can fill it by chance
STUCK_MIN_RISE = 0.15
STUCK_RARE_SHARE = 0.02  # a number this rare in the reference needs only that rise
STUCK_MINORITY_SHARE = 0.5  # one that was under this must take over
STUCK_SURGE_SHARE = 0.4  # or reach this
STUCK_SURGE_FACTOR = 5  # and be this many times as common as it was

# Changes of unit. An error is the mean distance between two sets of quantiles, in the reference's standard deviations.

UNITS_MIN_VALUES = 5
UNITS_TOLERANCE_SIGMAS = 2.5  # a conversion fits if its error is within this much of the column's noise between windows
UNITS_TOLERANCE_RANGE = (0.2, 1.0)  # kept within these
UNITS_MIN_GAIN = 3  # leaving the values as they are must be this many times worse than the conversion's error
UNITS_GAIN_ERROR_CAP = 0.3  # or than this, if that is less
UNITS_LARGE_EFFECT = 1.5  # a skewed column that shifts looks a little rescaled, so a small factor needs this effect
UNITS_LARGE_FACTOR = 5  # a factor above this does not
UNITS_GROSS_FACTOR = 50  # and one above this is plain even where the column, or all of them, had already drifted
UNITS_GROSS_MAX_ERROR = 1
UNITS_GROSS_STRETCH_RANGE = (0.5, 2)  # how far the column's spread may differ from what a gross factor would give
UNITS_UNCHANGED_STRETCH = (0.75, 1.33)  # only a spread that changed by more may be an unnamed factor
UNITS_UNNAMED_PENALTY = 0.1  # on an unnamed factor's error at the lowest tolerance, since it was fitted to the window

# What the labels show. Once they have raised an alarm, each of these is one question and not one of hundreds, so it
# needs less proof than an alarm.

LABELS_MIN_Z = 3
DEGRADED_MIN_EFFECT = 0.2  # of the excess loss
LABEL_MIX_MIN_EFFECT = 0.07
UNEXPLAINED_LOSS_SHARE = 1 / 2  # if more of the excess loss remains once the label mix is allowed for, it is concept

# An incident's kind and action.

PROVEN_LOSS_SIGMAS = 7.0  # a false alarm must not cost a retrain, so a smaller loss waits for a second window to agree
COLLAPSE_RATIO = 1.25  # the error is this many times what was expected, or what the reference had
SUDDEN_WINDOWS = 2  # a change that shows within this many windows of an incident's start came at once

# Blame, which orders an incident's columns: effect * (base + influence).

BLAME_BASE = 0.5  # the size of the change counts most
BLAME_BASE_FOR_OUTPUTS = 0.02  # but where the model's output moved, influence does
BLAME_PEAK_SHARE = 1 / 2  # a finding that has faded still counts for this share of its peak
BLAME_SECONDARY_WEIGHT = 0.3  # a shift also stretches tails and spills out of range; it is told as the shift

# A finding's sentence is rewritten from a window whose effect is this many times its peak so far.

REWORD_DRIFT_RATIO = 0.8
REWORD_FAULT_RATIO = 1.2  # how a fault began is the news, unless it gets clearly worse
