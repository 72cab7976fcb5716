"""The structs outside the heap. None of them moves, so the JIT's worker may read them."""
