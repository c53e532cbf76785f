import struct
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from gestured.errors import BadMediaError
from gestured.gateway.rtp.packets import JitterBuffer, RtpPacket, parse
from gestured.gateway.rtp.payloads import START_CODE, JpegAssembler, access_unit
from gestured.gateway.rtp.session import Session


def packet(sequence, timestamp=0, source=1, payload=b"\x41x"):
    return RtpPacket(96, True, sequence % 2**16, timestamp % 2**32, source, payload)


@given(st.integers(0, 2**16), st.lists(st.none() | st.floats(0, 0.049), min_size=1, max_size=80))
def test_packets_come_out_in_order_once_with_loss_counted_exactly(first, delays):
    arrivals = sorted(
        (n * 0.005 + delay, n) for n, delay in enumerate([0, *delays, 0]) if delay is not None
    )
    buffer, released = JitterBuffer(0.05, first % 2**16, 0), []
    for now, n in arrivals:
        for _duplicate in range(2):
            buffer.add(packet(first + n, n), now)
            released += buffer.release(now)
    released += buffer.release(99)
    assert [p.timestamp for p, _ in released] == sorted(n for _, n in arrivals)
    assert sum(lost for _, lost in released) == delays.count(None)


def test_time_runs_on_across_wrap_around_and_jumps_at_a_restart():
    session, times = Session("h264", 0), []
    sent = [packet(65_534 + n, 2**32 - 9000 + 9000 * n) for n in range(4)] + [
        packet(7, 5, source=2)
    ]
    for now, item in zip((0, 0.1, 0.2, 0.3, 0.6), sent, strict=True):
        assert session.add(item, now)
        times += [frame.time for frame in session.frames(now)]
    assert times == [0, 0.1, 0.2, 0.3, 1.3]
    assert not session.add(packet(3, source=3), 0.61)


def test_header_extensions_and_padding_are_skipped():
    header = struct.pack(">BBHII", 0b1011_0001, 0x80 | 96, 5, 6, 7) + b"csrc" + b"\xbe\xde\0\1word"
    assert parse(header + b"body\0\2") == RtpPacket(96, True, 5, 6, 7, b"body")
    assert parse(header[:-2]) is None


def test_a_unit_that_lost_a_fragment_ends_there():
    first, middle, last = b"\x7c\x85a", b"\x7c\x05b", b"\x7c\x45c"
    assert access_unit([first, middle, last], False) == START_CODE + b"\x65abc"
    assert (
        access_unit([first, None, last, b"\x41d"], False)
        == START_CODE + b"\x65a" + START_CODE + b"\x41d"
    )


@given(st.lists(st.none() | st.binary(max_size=40), min_size=1, max_size=6), st.binary(max_size=40))
def test_any_bytes_give_a_well_formed_frame_or_none(payloads, datagram):
    for h265 in (False, True):
        assert access_unit(payloads, h265)[:4] in (b"", START_CODE)
    with suppress(BadMediaError):
        assert JpegAssembler()(payloads)[:2] in (b"", b"\xff\xd8")
    assert (parsed := parse(datagram)) is None or parsed.payload in datagram


def times_of(sent, pace=0.1):
    """`sent` holds packets, and numbers for seconds of silence."""
    session, times, now = Session("h264", 0), [], 0
    for item in sent:
        now += pace if isinstance(item, RtpPacket) else item
        if isinstance(item, RtpPacket):
            session.add(item, now)
            times += [round(frame.time, 3) for frame in session.frames(now)]
    return times


@given(st.integers(0, 2**32), st.integers(2, 9), st.integers(200_000, 2**32 - 200_000))
def test_one_frame_stamped_far_off_is_timed_like_its_neighbours(first, every, error):
    sent = [packet(n, first + 9000 * n + error * (n > 1 and n % every == 0)) for n in range(30)]
    assert times_of(sent) == [n / 10 for n in range(30)]


def test_a_jump_that_lasts_is_a_break():
    sent = [packet(n, 9000 * n + 10**9 * (n > 2)) for n in range(6)]
    assert times_of(sent) == [0, 0.1, 0.2, 0.3, 1.2, 1.3]


@given(st.integers(8, 3000), st.floats(0, 5), st.booleans())
def test_a_sender_that_starts_again_with_the_same_numbers_loses_no_frame(count, pause, same_clock):
    first = [packet(n, 9000 * n) for n in range(count)]
    second = [packet(n, 9000 * n + 10**9 * (not same_clock)) for n in range(8)]
    times = times_of([*first, pause, *second])
    assert len(times) == count + 8
    assert times[count] - times[count - 1] > 0.99


def test_a_slow_cameras_late_packets_are_not_a_new_start():
    sent = [packet(n, 45_000 * (n // 4))._replace(marker=n % 4 == 3) for n in range(12)]
    assert times_of([*sent[:8], 0.4, *sent[4:8], *sent[8:]], 0.01) == [0, 0.5, 1]
