"""Prints zones.txt. Run it with the Python that internal/testkit/interop/setup installs.

It asks Spark how it reads single stored seconds in each zone that Java knows, and bisects for those at which the answer jumps.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator

import pyspark
from pyspark.java_gateway import launch_gateway

DAY = 86_400
REFORM, YEAR_1800, YEAR_1900 = -141_427 * DAY, -62_091 * DAY, -25_567 * DAY

jvm = launch_gateway().jvm
rebase = jvm.org.apache.spark.sql.catalyst.util.RebaseDateTime.rebaseJulianToGregorianMicros


def jumps(shift: Callable[[int], int], low: int, high: int, at_low: int, at_high: int) -> Iterator[tuple[int, int]]:
    """Yields each second up to high at which shift changes, after its value until then."""
    if at_low == at_high:
        return
    if high == low + 1:
        yield at_low, high
        return
    middle = (low + high) // 2
    at_middle = shift(middle)
    yield from jumps(shift, low, middle, at_low, at_middle)
    yield from jumps(shift, middle, high, at_middle, at_high)


def measure(zone: str) -> tuple[int, ...]:
    def shift(second: int) -> int:
        return int(rebase(zone, second * 10**6)) // 10**6 - second

    def between(*seconds: int) -> list[tuple[int, int]]:
        shifts = [shift(second) for second in seconds]
        spans = zip(seconds, seconds[1:], shifts, shifts[1:], strict=False)
        return [jump for span in spans for jump in jumps(shift, *span)]

    # The calendars meet at midnight on the writer's clock, which gives away the offset.
    [(_, midnight)] = between(REFORM - DAY, REFORM + DAY)
    later = between(REFORM + DAY, *range(YEAR_1800, YEAR_1900 - 1, 3652 * DAY), YEAR_1900 - 1, YEAR_1900)
    return (REFORM - midnight, *(number for jump in later for number in jump))


zones = defaultdict(list)
for name in sorted([*jvm.java.util.TimeZone.getAvailableIDs(), "Z"]):
    zones[measure(name)].append(name)
print(f"# Measured from Spark {pyspark.__version__} by measure_zones.py.")
print("# In seconds: the assumed offset, then pairs of a shift and the stored time at which it ends. After a tab, the zones.")
for numbers, names in sorted(zones.items()):
    print(*numbers, end="\t")
    print(*names)
