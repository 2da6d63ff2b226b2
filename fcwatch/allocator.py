"""Keeps glibc from handing each batch's working memory back to the kernel, only to fault it in again."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from malloc.h
_LARGEST_TEMPORARY = 4 * 2**20  # bytes; anything larger is still returned as soon as it is freed


def reuse_freed_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_TEMPORARY)
        mallopt(_M_TRIM_THRESHOLD, 4 * _LARGEST_TEMPORARY)
        mallopt(_M_ARENA_MAX, 1)  # the journal's and the incidents' threads need no heaps of their own
