"""Sizes that are refused before anything is allocated."""

MAX_ARRAY_BYTES = 16 * 2**30
MAX_TABLE_BYTES = 2**29


def require_within_limit(size: int, limit: int = MAX_ARRAY_BYTES) -> None:
    if size > limit:
        raise ValueError(
            f"it takes {size / 2**30:.1f} GiB and the limit is {limit / 2**30:g} GiB; split it, "
            "or save it as .npy, which is read in place"
        )
