"""ACPI tables, as firmware other than QEMU's would make them."""

import struct

IO_APIC = 0xFEC0_0000
MEMORY, PORTS = 0, 1


def table(signature, body, revision=3):
    data = bytearray(struct.pack("<4sIB27x", signature, 36 + len(body), revision) + body)
    data[9] = -sum(data) % 256
    return bytes(data)


def address(space, number, access_size=0):
    return struct.pack("<BBBBQ", space, 8, 0, access_size, number)


def madt(*entries):
    return table(b"APIC", struct.pack("<II", 0xFEE0_0000, 1) + b"".join(entries))


def apic(number, enabled=True):
    return struct.pack("<BBBBI", 0, 8, number, number, enabled)


def x2apic(number):
    return struct.pack("<BB2xIII", 9, 16, number, True, number)


def io_apic(place, first_line):
    return struct.pack("<BBBxII", 1, 12, first_line, place, first_line)


def override(isa_line, line):
    return struct.pack("<BBxBIH", 2, 10, isa_line, line, 0)


def spcr(port, speed_code=7):
    """For a 16550 with no interrupt. Code 7 means 115200 baud, and 3 means 9600."""
    return table(b"SPCR", struct.pack("<4x12s6xB21x", port, speed_code), revision=2)


def wide_fadt(control, timer):
    """Like Hyper-V's, which names its registers only in the wide fields."""
    body = bytearray(244)
    body[172:184], body[208:220] = control, timer
    return table(b"FACP", bytes(body[36:]))
