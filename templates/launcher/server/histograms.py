"""Writes sketches as Prometheus' native histograms, which only its protobuf format carries. The image has no library for that.

Classic buckets would take hundreds of series for each stream to come within 5%.
The numbers of the fields are those of io.prometheus.client's MetricFamily.
"""

import functools
import math
import struct
from collections.abc import Mapping

from launcher.entries import Bins

MEDIA_TYPE = "application/vnd.google.protobuf"
CONTENT_TYPE = f"{MEDIA_TYPE}; proto=io.prometheus.client.MetricFamily; encoding=delimited"

_NAME = b"sketchlog_stream_latency"
_HELP = b"The latencies of a stream, in the unit in which they were sent"
_HISTOGRAM = 4
# Each bucket is 2.2% wider than the last. A bin's value is within 1% of its latencies, so a percentile is within 3.3%.
_SCHEMA = 5
# The makers' bin i has the latencies up to this to the power of i.
_GROWTH = 1.01 / 0.99
# By a threshold above 0, Prometheus knows a histogram with no bucket for a native one.
_ZERO_THRESHOLD = 5e-324


def family(metrics: bytearray) -> bytes:
    """Takes what metric has returned, joined."""
    if not metrics:
        return b""
    start = _nested(1, _NAME) + _nested(2, _HELP) + _number(3, _HISTOGRAM)
    return _varint(len(start) + len(metrics)) + start + metrics


def metric(namespace: str, stream_id: str, bins: Bins) -> bytes:
    positive, positive_sum = _buckets_of(bins.positive)
    negative, negative_sum = _buckets_of(bins.negative)
    histogram = [
        _number(1, bins.zeros + sum(positive.values()) + sum(negative.values())),
        _double(2, positive_sum - negative_sum),
        _number(5, 2 * _SCHEMA),  # as a signed number
        _double(6, _ZERO_THRESHOLD),
        _number(7, bins.zeros),
        _spans_and_deltas(9, 10, negative),
        _spans_and_deltas(12, 13, positive),
    ]
    # Prometheus gives the label namespace to Kubernetes' namespace.
    labels = _label(b"sketchlog_namespace", namespace) + _label(b"stream", stream_id)
    return _nested(4, labels + _nested(7, b"".join(histogram)))


def _buckets_of(bins: Mapping[str, int]) -> tuple[dict[int, int], float]:
    """Also returns the sum of the bins' values, since a sketch keeps none of its latencies."""
    buckets: dict[int, int] = {}
    total = 0.0
    for key, count in bins.items():
        index, value = _bucket_and_value(key)
        buckets[index] = buckets.get(index, 0) + count
        total += value * count
    return buckets, total


@functools.lru_cache(maxsize=4096)
def _bucket_and_value(bin_key: str) -> tuple[int, float]:
    exponent = min(int(bin_key) * math.log2(_GROWTH) + math.log2(2 / (1 + _GROWTH)), 1023)
    return math.ceil(exponent * 2**_SCHEMA), 2**exponent


def _spans_and_deltas(span_field: int, delta_field: int, buckets: dict[int, int]) -> bytes:
    """A span is a run of buckets, after a gap. A delta is how much a bucket's count is above that of the one before."""
    indexes = sorted(buckets)
    spans = []
    start = end = gap = 0
    for index in indexes:
        if index != end:
            spans.append(_span(span_field, gap, end - start))
            start = index
            gap = index - end
        end = index + 1
    spans.append(_span(span_field, gap, end - start))
    counts = [buckets[index] for index in indexes]
    deltas = b"".join(map(_signed, map(int.__sub__, counts, [0, *counts])))
    return b"".join(spans) + _nested(delta_field, deltas) if deltas else b""


@functools.lru_cache(maxsize=4096)
def _span(field: int, gap: int, length: int) -> bytes:
    return _nested(field, _varint(1 << 3) + _signed(gap) + _number(2, length)) if length else b""


def _label(name: bytes, value: str) -> bytes:
    return _nested(1, _nested(1, name) + _nested(2, value.encode(errors="backslashreplace")))


def _number(field: int, value: int) -> bytes:
    return _varint(field << 3) + _varint(value)


def _double(field: int, value: float) -> bytes:
    return _varint(field << 3 | 1) + struct.pack("<d", value)


def _nested(field: int, content: bytes) -> bytes:
    return _varint(field << 3 | 2) + _varint(len(content)) + content


@functools.lru_cache(maxsize=4096)
def _signed(value: int) -> bytes:
    return _varint(2 * value if value >= 0 else -2 * value - 1)


def _varint(value: int) -> bytes:
    """Seven bits in each byte, the lowest first. All bytes but the last have their top bit set."""
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
