"""Keeping a long-lived process's memory from creeping up."""

import ctypes
import platform

M_ARENA_MAX = -8  # from malloc.h


def share_one_heap() -> None:
    """Call it before starting threads.

    glibc gives each thread a heap that no other reuses, so in time every thread holds room for the largest scan it met.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
