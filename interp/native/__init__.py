"""The VM itself. All the code under this folder is lowered to machine code: see `lowering`."""
