"""Stage 4: turn the graph into LLVM IR, stack maps and deopt metadata."""
