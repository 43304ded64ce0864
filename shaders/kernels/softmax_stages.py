"""The stages of a softmax, and how workgroups divide them. `softmax` builds its kernels from these.

A workgroup takes `GROUP_SIZE` samples, one cache line of each unit's scores, and gathers their logits into a
compact scratch array.

If `is_split`, the classes are divided among `segment_count` workgroups. Each stage of the softmax is then a
dispatch, and the workgroups exchange their maxima and totals through the scratch array.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from shaders.language import (
    WORKGROUP_SIZE,
    Array,
    Vec,
    exp,
    f32,
    lanes,
    log,
    maximum,
    on_gpu,
    parallel,
    shared,
    vec,
)

GROUP_SIZE = 16
QUARTERS = range(0, GROUP_SIZE, 4)
INITIAL_MAXIMUM = -1e30
MIN_SHIFTED_LOGIT = -32  # lower bound of logit − maximum, so that no gradient is subnormal
MIN_SPLIT_CLASSES = 512
MIN_SEGMENT_CLASSES = 256
MAX_SEGMENTS = 64
REDUCTION_RADIX = 8  # its square is the workgroup size
REDUCTION_COUNT = 3  # the maxima, the totals, and the predicted classes
MAXIMUM_STAGE, TOTAL_STAGE, RESULT_STAGE, COLUMN_STAGE = range(4)


def count_segments(classes: int) -> int:
    """The number of workgroups among which a GPU divides `classes`."""
    return min(classes // MIN_SEGMENT_CLASSES, MAX_SEGMENTS) if classes >= MIN_SPLIT_CLASSES else 1


def count_scratch_rows(value_rows: int, channels: int, segment_count: int) -> int:
    """A group's scratch array has each segment's reductions for each channel, then the values."""
    return REDUCTION_COUNT * channels * segment_count + value_rows


def list_dispatches(last_stage: int, is_split: bool) -> list[range]:
    """The stages that each dispatch runs."""
    stages = range(last_stage + 1)
    return [range(stage, stage + 1) for stage in stages] if is_split else [stages]


def get_partition_count() -> int:
    """The number of interleaved partitions of the classes that run in parallel."""
    return WORKGROUP_SIZE if on_gpu() else 1


def load_group(values: Array[f32], index: int) -> list[Vec]:
    line = values[index:]
    return [line.load(quarter) for quarter in QUARTERS]


def store_group(values: Array[f32], index: int, vectors: list[Vec]) -> None:
    line = values[index:]
    for quarter, vector in zip(QUARTERS, vectors, strict=True):
        line.store(quarter, vector)


def sum_indexed(sums: list[Vec], values: Array[f32], stride: int, rows: Array[int], indices: range) -> None:
    for i in indices:
        for quarter, vector in enumerate(load_group(values, rows[i] * stride)):
            sums[quarter] += vector


class StoredLogits(NamedTuple):
    """Logits read from `values`, `stride` apart."""

    values: Array[f32]
    stride: int

    def load_logits(self, label: int) -> list[Vec]:
        return load_group(self.values, label * self.stride)


class SummedLogits(NamedTuple):
    """Logits that are sums: a class's bias, and one score from each channel."""

    scores: Array[f32]
    stride: int
    biases: Array[f32]
    columns: Array[int]
    channels: int

    def load_logits(self, label: int) -> list[Vec]:
        sums = [vec(self.biases[label]) for _ in QUARTERS]
        sum_indexed(
            sums, self.scores, self.stride, self.columns[label * self.channels :], range(self.channels)
        )
        return sums


class Segment(NamedTuple):
    """A workgroup's part of the work: the samples of `group`, and one segment of the classes."""

    group: int
    index_in_group: int = 0
    segment_count: int = 1
    is_split: bool = False

    def get_range(self, partition: int, count: int) -> range:
        """The labels below `count` that belong to `partition` of this segment."""
        stride = get_partition_count()
        return range(self.index_in_group * stride + partition, count, self.segment_count * stride)

    def has_label(self, label: int) -> bool:
        return not self.is_split or label // get_partition_count() % self.segment_count == self.index_in_group


def count_jobs(batch: int, segment_count: int, is_split: bool) -> int:
    return batch // GROUP_SIZE * (segment_count if is_split else 1)


def locate_segment(job: int, segment_count: int, is_split: bool) -> Segment:
    return (
        Segment(job // segment_count, job % segment_count, segment_count, True) if is_split else Segment(job)
    )


def add(a: Any, b: Any) -> Any:
    return a + b


class Reduction(NamedTuple):
    """One value per sample, reduced over the classes.

    `rows` has a row per partition, and the result replaces the first. `segment_rows` has one per segment.
    """

    combine: Callable[[Any, Any], Any]
    identity: float
    rows: Array[f32]
    segment_rows: Array[f32]
    segment: Segment

    def reduce_partitions(self) -> None:
        """A GPU reduces in two passes, so that no invocation combines more than `REDUCTION_RADIX` rows."""
        for stride in (REDUCTION_RADIX, 1) if on_gpu() else ():
            for first, quarter in parallel(stride, QUARTERS):
                rows = self.rows[first * GROUP_SIZE + quarter :]
                result = rows.load(0)
                for index in range(1, REDUCTION_RADIX):
                    result = self.combine(result, rows.load(index * stride * GROUP_SIZE))
                rows.store(0, result)

    def publish(self) -> None:
        """Reduce the partitions, and store the result for the group's other segments."""
        self.reduce_partitions()
        if self.segment.is_split:
            for quarter in parallel(QUARTERS):
                row = self.segment_rows[self.segment.index_in_group * GROUP_SIZE :]
                row.store(quarter, self.rows.load(quarter))

    def reduce_segments(self) -> None:
        """Combine the results that the segments published in an earlier dispatch."""
        if self.segment.is_split:
            for partition, quarter in parallel(get_partition_count(), QUARTERS):
                result = vec(self.identity)
                for index in range(partition, self.segment.segment_count, get_partition_count()):
                    result = self.combine(result, self.segment_rows.load(index * GROUP_SIZE + quarter))
                self.rows.store(partition * GROUP_SIZE + quarter, result)
            self.reduce_partitions()


class Softmax(NamedTuple):
    """`values` has a row per class."""

    segment: Segment
    values: Array[f32]
    maxima: Reduction
    totals: Reduction

    def run_stage(self, stage: int, source: Any, count: int) -> None:
        """From `RESULT_STAGE` on, `values` holds exp(logit − maximum), and `totals` their sums."""
        if stage == MAXIMUM_STAGE:
            self.find_maxima(source, count)
        elif stage == TOTAL_STAGE:
            self.maxima.reduce_segments()
            self.exponentiate(count)
        else:
            self.totals.reduce_segments()

    def find_maxima(self, source: Any, count: int) -> None:
        """Copy the logits to `values`, and reduce them."""
        for partition in parallel(get_partition_count()):
            maxima = [vec(INITIAL_MAXIMUM) for _ in QUARTERS]
            for label in self.segment.get_range(partition, count):
                logits = source.load_logits(label)
                store_group(self.values, label * GROUP_SIZE, logits)
                for quarter, logit in enumerate(logits):
                    maxima[quarter] = maximum(maxima[quarter], logit)
            store_group(self.maxima.rows, partition * GROUP_SIZE, maxima)
        self.maxima.publish()

    def exponentiate(self, count: int) -> None:
        for partition in parallel(get_partition_count()):
            totals = [vec(0) for _ in QUARTERS]
            for label in self.segment.get_range(partition, count):
                line = self.values[label * GROUP_SIZE :]
                for quarter, start in enumerate(QUARTERS):
                    power = exp(maximum(line.load(start) - self.maxima.rows.load(start), MIN_SHIFTED_LOGIT))
                    line.store(start, power)
                    totals[quarter] += power
            store_group(self.totals.rows, partition * GROUP_SIZE, totals)
        self.totals.publish()

    def accumulate_loss(self, quarter: int, lane: int, label: int, losses: Array[f32], batch: int) -> None:
        """Add one sample's loss to this segment's row of `losses`, and subtract its target from `values`."""
        if self.segment.has_label(label):
            index, total = label * GROUP_SIZE + quarter, self.totals.rows.load(quarter)[lane]
            powers = self.values.load(index)
            row = losses[self.segment.index_in_group * batch + self.segment.group * GROUP_SIZE :]
            row[quarter + lane] += log(total / powers[lane])
            self.values.store(index, powers - vec(*[total if i == lane else 0 for i in range(lanes())]))

    def invert_totals(self, batch: int) -> None:
        """Prepare for `scale_gradients`."""
        for quarter in parallel(QUARTERS):
            self.totals.rows.store(quarter, 1 / (self.totals.rows.load(quarter) * f32(batch)))

    def scale_gradients(self, vectors: list[Vec]) -> list[Vec]:
        return [
            vector * self.totals.rows.load(start) for start, vector in zip(QUARTERS, vectors, strict=True)
        ]

    def load_gradients(self, label: int) -> list[Vec]:
        return self.scale_gradients(load_group(self.values, label * GROUP_SIZE))


class Scratch(NamedTuple):
    """The scratch array of a kernel whose `channels` have `value_rows` classes in all."""

    values: Array[f32]
    segment: Segment
    value_rows: int
    channels: int = 1

    def slice_from(self, row: int) -> Array[f32]:
        """The CPU processes unsplit groups in sequence, so they reuse one array that stays in the cache."""
        group = self.segment.group if on_gpu() or self.segment.is_split else 0
        group_rows = count_scratch_rows(self.value_rows, self.channels, self.segment.segment_count)
        return self.values[(group * group_rows + row) * GROUP_SIZE :]

    def create_reduction(self, index: int, combine: Callable[[Any, Any], Any], identity: float) -> Reduction:
        rows = shared(f32, get_partition_count() * GROUP_SIZE)
        return Reduction(
            combine, identity, rows, self.slice_from(index * self.segment.segment_count), self.segment
        )

    def create_softmax(self, channel: int = 0, first_row: int = 0) -> Softmax:
        values = self.slice_from(count_scratch_rows(first_row, self.channels, self.segment.segment_count))
        maxima = self.create_reduction(REDUCTION_COUNT * channel, maximum, INITIAL_MAXIMUM)
        totals = self.create_reduction(REDUCTION_COUNT * channel + 1, add, 0)
        return Softmax(self.segment, values, maxima, totals)
