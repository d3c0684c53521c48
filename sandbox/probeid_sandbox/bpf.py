"""Classic BPF, the language of socket filters and seccomp filters."""

import struct

LOAD_WORD, LOAD_BYTE, LOAD_BYTE_PAST_X, X_IS_IP_HEADER_SIZE = 0x20, 0x30, 0x50, 0xB1
IF_EQUAL, IF_AT_LEAST, IF_ANY_BIT = 0x15, 0x35, 0x45
RETURN = 0x06
INSTRUCTION_BYTES = 8


def instruction(code: int, value: int, *, skip_if_so: int = 0, skip_if_not: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_so, skip_if_not, value)


def return_if(test: int, value: int, result: int) -> bytes:
    return instruction(test, value, skip_if_not=1) + instruction(RETURN, result)
