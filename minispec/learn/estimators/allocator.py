"""Make the C allocator reuse the temporary arrays of a training step."""

import numpy as np

LARGE_ALLOCATION_BYTES = 30_000_000  # glibc's dynamic mmap threshold is at most 32 MB


def keep_freed_memory() -> None:
    """Raise the amount of freed memory that glibc retains.

    Every training step allocates and frees the same arrays. glibc would return their memory to the
    system each time, and mapping it again can take longer than the arithmetic. After one large
    block has been freed, it retains that much for reuse. The block is never written to.
    """
    np.empty(LARGE_ALLOCATION_BYTES, np.uint8)
