"""Reads specialization logs and explains them. Nothing here loads LLVM or the runtime."""
