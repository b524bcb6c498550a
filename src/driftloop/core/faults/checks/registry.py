"""Every check of columns, by its name. Stored incidents refer to the names, so never change one."""

from driftloop.core.faults.checks.base import Check
from driftloop.core.faults.checks.impossible import Impossible
from driftloop.core.faults.checks.nulls import Nulls
from driftloop.core.faults.checks.precision import Precision
from driftloop.core.faults.checks.recoded import Recoded
from driftloop.core.faults.checks.relations import CalendarPart, Padded, Shuffled, Threshold
from driftloop.core.faults.checks.stuck import Stuck
from driftloop.core.faults.checks.swapped import Swapped
from driftloop.core.faults.checks.units import Units

# One breakage often sets off several. It takes the name of the first, so the more specific come first.
CHECKS: dict[str, Check] = {
    check.name: check
    for check in (
        Nulls(),
        CalendarPart(),
        Swapped(),
        Units(),
        Precision(),
        Stuck(),
        Impossible(),
        Recoded(),
        Padded(),
        Threshold(),
        Shuffled(),
    )
}
