"""The thresholds by which incidents are opened, grouped, diagnosed and closed.

They are tuned values, not derived ones. Each comment says what the value separates or trades off. After changing
one, run the benchmarks of alarms on simulated and on real logs.

A z is in sigmas of a window's noise. An effect is in the series' unit, which for a feature's level is its standard
deviation. A share is from 0 to 1.
"""

from datetime import timedelta

# Making and dating a finding.

MIN_ROWS = 30  # since its onset; a few rows can be one order or one customer, however unlikely they look
MIN_ROWS_FOR_RELATION = 100  # how the label depends on a feature is a product of two noisy scores
SLOW_DRIFT_MIN_EFFECTS = 1.5  # times the minimum effect, since a week makes even a trivial distance significant
ONSET_Z_CAP = 6  # an earlier window counts for no more than this, or than the newest, so one spike cannot set the date
ONSET_RUN_EXPONENT = 0.6  # 0.5 would suit independent windows; a little more discounts long, correlated runs
ASSUMED_ALARM_Z = 6  # stands in for the z of an alarm on a series that has no noise

# Broad changes. When many features move at once, the whole population has changed.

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

# Developments.

LARGER_RATIO = 1.5  # a change is news again once it is this many times what was said of it, or dismissed
DEVELOPMENT_WINDOWS = (1, 3)  # a new jump shows in one window, and a steady climb in the mean of a few
DEVELOPMENT_MIN_Z = 3
HARM_UPDATE_TIME = timedelta(days=14)  # until then, the latest figures of harm are of much the same rows as the first

# Settling. Longer times leave notices open, and their columns' centres fixed, for longer.

SETTLE_TIME = timedelta(days=7)  # a change must hold through a whole weekly cycle
SETTLE_MIN_WINDOWS = 3
SLOW_SETTLE_FACTOR = 2  # mild harm takes this much longer to prove, and slow drift to reach the next column
MAX_SETTLE_TIME = timedelta(days=28)  # for a change that keeps moving
LASTING_WINDOWS = 4  # of labels; a storm is over in fewer

# An incident is stored with every window, so its size is bounded. Conditions and broken limits are always kept.

MAX_FINDINGS_PER_SUBJECT = 8
MAX_FINDINGS = 500

# Grouping findings. Looser values give fewer incidents, and let an old one hide a new change.

INFLUENTIAL = 0.05  # a broken column with less influence than this does not spoil the model's output
SHARP_ONSET_Z = 8.0  # with a z this large, the start is known to a window
VAGUE_ONSET_WINDOWS = 3  # and otherwise to this many
STEP_UP_SHARE = 0.75  # a chart stepped up with an incident if its mean z before was under this share of that after
LEANING_SHARE = 0.4  # a chart leant that way before its finding if its mean z was this share of that after
LEANING_MIN_Z = 2  # and that lean was more than noise

# What the labels show. Once they have raised an alarm, each of these is one question and not one of hundreds, so it
# needs less proof than an alarm.

LABELS_MIN_Z = 3
LABEL_MIX_MIN_EFFECT = 0.07
UNEXPLAINED_LOSS_SHARE = 1 / 2  # if more of the excess loss remains once the label mix is allowed for, it is concept

# An incident's kind and action.

COST_WINDOWS = 14  # what a notice costs is quoted over at most this many of its latest windows
SUDDEN_WINDOWS = 2  # a change that shows within this many windows of an incident's start came at once

# Blame, which orders an incident's columns: effect * (base + influence).

BLAME_BASE = 0.5  # the size of the change counts most
BLAME_BASE_FOR_OUTPUTS = 0.02  # but where the model's output moved, influence does
BLAME_PEAK_SHARE = 1 / 2  # a finding that has faded still counts for this share of its peak
BLAME_SECONDARY_WEIGHT = 0.3  # a shift also stretches tails and spills out of range; it is told as the shift
