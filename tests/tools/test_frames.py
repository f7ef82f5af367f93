"""The host's decoder, against init's encoder."""

import random
import subprocess
from collections import defaultdict

import pytest

from abel.base.paths import ROOT
from abel.guest.frames import Channel, FrameDecoder

UNFRAMED = {Channel.CONSOLE, Channel.READY}

ENCODER = """
#include <stdio.h>
#include <stdlib.h>
#include "frame.h"
int main(int argc, char** argv) {
  unsigned char data[8000];
  for (size_t size; (size = fread(data, 1, sizeof data, stdin));)
    send_frames(atoi(argv[1]), data, size);
}
"""


@pytest.fixture(scope="module")
def encode(tmp_path_factory):
    program, init = tmp_path_factory.mktemp("frames") / "encode", ROOT / "user/init"
    compiler = ["musl-gcc", "-static", "-I", init, init / "frame.c", "-xc", "-", "-o", program]
    subprocess.run(compiler, input=ENCODER, text=True, check=True)
    return lambda channel, data: subprocess.check_output([program, str(int(channel))], input=data)


def decode(*pieces):
    decoder, channels = FrameDecoder(), defaultdict(bytes)
    for piece in pieces:
        for channel, data in decoder.feed(piece):
            channels[channel] += data
    return channels


@pytest.mark.parametrize("size", [1, 2, 3, 4, 3071, 3072, 3073, 10_000])
def test_any_bytes_arrive_however_they_are_cut(encode, size):
    generator = random.Random(size)
    data = generator.randbytes(size)
    stream = encode(Channel.STDOUT, data)
    cuts = sorted(generator.randrange(len(stream)) for _ in range(20))
    pieces = (stream[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True))
    assert decode(*pieces) == {Channel.STDOUT: data}


def test_channels_stay_apart(encode):
    sent = {channel: channel.name.encode() for channel in {*Channel} - UNFRAMED}
    assert decode(*(encode(channel, data) for channel, data in sent.items())) == sent


def test_kernel_message_in_the_middle_of_a_frame(encode):
    frame = encode(Channel.STDERR, b"warning\n")
    channels = decode(frame[:4] + b"out of memory\r\n" + frame[4:])
    assert channels == {Channel.STDERR: b"warning\n", Channel.CONSOLE: b"out of memory\r\n"}


def test_utf_8_on_the_console_is_no_frame():
    assert decode("4 µs → ÿ".encode()) == {Channel.CONSOLE: "4 µs → ÿ".encode()}
