"""Softmax losses and decisions, over whole classes or over their residues.

Each loss replaces the scores by the gradient of the batch's mean loss.
"""

from typing import NamedTuple

from shaders.kernel import kernel
from shaders.kernels.softmax_stages import (
    COLUMN_STAGE,
    GROUP_SIZE,
    QUARTERS,
    RESULT_STAGE,
    TOTAL_STAGE,
    Reduction,
    Scratch,
    Segment,
    Softmax,
    StoredLogits,
    SummedLogits,
    add,
    count_jobs,
    get_partition_count,
    list_dispatches,
    locate_segment,
    store_group,
    sum_indexed,
)
from shaders.language import (
    Array,
    Vec,
    across,
    f32,
    lanes,
    log,
    minimum,
    parallel,
    vec,
    where,
    workgroups,
)


@kernel(aligned=True, is_split=(False, True))
def compute_channel_losses(
    scores: Array[f32],
    bounds: Array[int],
    columns: Array[int],
    targets: Array[int],
    scratch: Array[f32],
    losses: Array[f32],
    channels: int,
    batch: int,
    segment_count: int,
    is_split: bool,
) -> None:
    """One cross-entropy per channel's range of `scores`. A full softmax is a single channel."""
    for stages in list_dispatches(RESULT_STAGE, is_split):
        for job in workgroups(count_jobs(batch, segment_count, is_split)):
            segment = locate_segment(job, segment_count, is_split)
            first = segment.group * GROUP_SIZE
            for channel in range(channels):
                start, count = bounds[channel], bounds[channel + 1] - bounds[channel]
                softmax = Scratch(scratch, segment, bounds[channels], channels).create_softmax(channel, start)
                channel_scores = scores[start * batch + first :]
                for stage in stages:
                    softmax.run_stage(stage, StoredLogits(channel_scores, batch), count)
                if stages[-1] == RESULT_STAGE:
                    for quarter in parallel(QUARTERS):
                        for lane in range(lanes()):
                            target = columns[targets[first + quarter + lane] * channels + channel] - start
                            softmax.accumulate_loss(quarter, lane, target, losses, batch)
                    softmax.invert_totals(batch)
                    for partition in parallel(get_partition_count()):
                        for residue in segment.get_range(partition, count):
                            store_group(channel_scores, residue * batch, softmax.load_gradients(residue))


def gather_scores(scores: StoredLogits, outputs: int, softmax: Softmax, classes: int) -> StoredLogits:
    """An unsplit group reads its scores from a compact copy, which follows the softmax's values."""
    if softmax.segment.is_split:
        return scores
    compact = softmax.values[classes * GROUP_SIZE :]
    for column in parallel(outputs):
        store_group(compact, column * GROUP_SIZE, scores.load_logits(column))
    return StoredLogits(compact, GROUP_SIZE)


class ColumnGradients(NamedTuple):
    """A column's gradient is the sum of its classes' gradients. `members` lists those from `starts` on."""

    softmax: Softmax
    members: Array[int]
    starts: Array[int]
    gradients: Array[f32]
    batch: int

    def sum_members(self, column: int, first: int, step: int) -> list[Vec]:
        sums = [vec(0) for _ in QUARTERS]
        indices = range(self.starts[column] + first, self.starts[column + 1], step)
        sum_indexed(sums, self.softmax.values, GROUP_SIZE, self.members, indices)
        return self.softmax.scale_gradients(sums)

    def store_by_invocation(self, column_count: int) -> None:
        for column in parallel(column_count):
            store_group(self.gradients, column * self.batch, self.sum_members(column, 0, 1))

    def store_by_workgroup(self, column_count: int, sums: Reduction) -> None:
        """With many classes per column, the partitions divide each column's sum."""
        for column in range(sums.segment.index_in_group, column_count, sums.segment.segment_count):
            for partition in parallel(get_partition_count()):
                partial_sums = self.sum_members(column, partition, get_partition_count())
                store_group(sums.rows, partition * GROUP_SIZE, partial_sums)
            sums.reduce_partitions()
            for quarter in parallel(QUARTERS):
                self.gradients.store(column * self.batch + quarter, sums.rows.load(quarter))


@kernel(aligned=True, is_split=(False, True))
def compute_joint_loss(
    scores: Array[f32],
    biases: Array[f32],
    index: Array[int],
    targets: Array[int],
    scratch: Array[f32],
    bias_gradients: Array[f32],
    losses: Array[f32],
    classes: int,
    outputs: int,
    channels: int,
    batch: int,
    segment_count: int,
    is_split: bool,
) -> None:
    """One cross-entropy over the classes, whose logits are sums of residue scores.

    `index` holds each class's columns, then each column's classes, then where each column's classes start.
    `bias_gradients` receives one row per group. The first row then receives their sum.
    """
    members, starts = index[classes * channels :], index[2 * classes * channels :]
    for stages in list_dispatches(COLUMN_STAGE, is_split):
        for job in workgroups(count_jobs(batch, segment_count, is_split)):
            segment = locate_segment(job, segment_count, is_split)
            first = segment.group * GROUP_SIZE
            group_scratch = Scratch(scratch, segment, classes + outputs)
            softmax = group_scratch.create_softmax()
            source = gather_scores(StoredLogits(scores[first:], batch), outputs, softmax, classes)
            for stage in stages:
                softmax.run_stage(stage, SummedLogits(*source, biases, index, channels), classes)
                if stage == RESULT_STAGE:
                    for quarter in parallel(QUARTERS):
                        for lane in range(lanes()):
                            softmax.accumulate_loss(
                                quarter, lane, targets[first + quarter + lane], losses, batch
                            )
                    softmax.invert_totals(batch)
                    for partition in parallel(get_partition_count()):
                        for label in segment.get_range(partition, classes):
                            a, b, c, d = softmax.load_gradients(label)
                            bias_gradients[segment.group * classes + label] = across((a + b) + (c + d))
            if stages[-1] == COLUMN_STAGE:
                gradients = ColumnGradients(softmax, members, starts, scores[first:], batch)
                if is_split:
                    softmax.invert_totals(batch)
                    gradients.store_by_workgroup(outputs, group_scratch.create_reduction(2, add, 0))
                else:
                    gradients.store_by_invocation(outputs)
    for label in parallel(classes):
        total = bias_gradients[label]
        for group in range(1, batch // GROUP_SIZE):
            total += bias_gradients[group * classes + label]
        bias_gradients[label] = total


@kernel(aligned=True)
def compute_bucket_probabilities(
    scores: Array[f32], bounds: Array[int], scales: Array[f32], scratch: Array[f32], channels: int, batch: int
) -> None:
    """Replace each channel's scores by their softmax, times `scales`."""
    for group in workgroups(batch // GROUP_SIZE):
        softmax = Scratch(scratch, Segment(group), bounds[channels]).create_softmax()
        for channel in range(channels):
            start, count = bounds[channel], bounds[channel + 1] - bounds[channel]
            channel_scores = scores[start * batch + group * GROUP_SIZE :]
            softmax.find_maxima(StoredLogits(channel_scores, batch), count)
            softmax.exponentiate(count)
            for bucket, quarter in parallel(count, QUARTERS):
                power = softmax.values.load(bucket * GROUP_SIZE + quarter)
                probability = power / softmax.totals.rows.load(quarter)
                channel_scores.store(bucket * batch + quarter, probability * scales[start + bucket])


@kernel(aligned=True, is_logarithmic=(False, True))
def combine_scores(
    scores: Array[f32],
    biases: Array[f32],
    columns: Array[int],
    logits: Array[f32],
    classes: int,
    channels: int,
    batch: int,
    is_logarithmic: bool,
) -> None:
    """Each class's logit: its bias plus the sum of its columns, or that sum's log if `is_logarithmic`."""
    for label, first in parallel(classes, range(0, batch, GROUP_SIZE)):
        sums = [vec(0) for _ in QUARTERS]
        sum_indexed(sums, scores[first:], batch, columns[label * channels :], range(channels))
        results = [(log(total) if is_logarithmic else total) + biases[label] for total in sums]
        store_group(logits, label * batch + first, results)


def find_best_labels(best_labels: Reduction, logits: StoredLogits, maxima: Array[f32], classes: int) -> None:
    """Reduce to each sample's first label whose logit is the maximum."""
    for partition, quarter in parallel(get_partition_count(), QUARTERS):
        best_label = vec(best_labels.identity)
        for label in best_labels.segment.get_range(partition, classes):
            is_below_maximum = logits.values.load(label * logits.stride + quarter) < maxima.load(quarter)
            best_label = where(is_below_maximum, best_label, minimum(best_label, f32(label)))
        best_labels.rows.store(partition * GROUP_SIZE + quarter, best_label)
    best_labels.publish()


@kernel(aligned=True, is_split=(False, True))
def score_logits(
    logits: Array[f32],
    targets: Array[int],
    step_counter: Array[int],
    scratch: Array[f32],
    predictions: Array[f32],
    classes: int,
    batch: int,
    segment_count: int,
    is_split: bool,
) -> None:
    """Write three values per sample: its loss, its predicted class, and that class's probability."""
    for stages in list_dispatches(RESULT_STAGE, is_split):
        for job in workgroups(count_jobs(batch, segment_count, is_split)):
            segment = locate_segment(job, segment_count, is_split)
            first, group_scratch = segment.group * GROUP_SIZE, Scratch(scratch, segment, classes)
            source, softmax = StoredLogits(logits[first:], batch), group_scratch.create_softmax()
            best_labels = group_scratch.create_reduction(2, minimum, f32(classes - 1))
            for stage in stages:
                softmax.run_stage(stage, source, classes)
                if stage == TOTAL_STAGE:
                    find_best_labels(best_labels, source, softmax.maxima.rows, classes)
            if stages[-1] == RESULT_STAGE:
                softmax.maxima.reduce_segments()
                best_labels.reduce_segments()
                for sample in parallel(GROUP_SIZE if segment.index_in_group == 0 else 0):
                    best, total = best_labels.rows[sample], softmax.totals.rows[sample]
                    margin = (
                        softmax.maxima.rows[sample] - source.values[targets[first + sample] * batch + sample]
                    )
                    prediction = predictions[3 * ((step_counter[0] - 1) * batch + first + sample) :]
                    prediction[0], prediction[1], prediction[2] = margin + log(total), best, 1 / total
