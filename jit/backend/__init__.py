"""Stage 5: have LLVM make machine code, and map that back to source lines."""
