"""Programs as data: the instruction set, and the tools that make, check and show programs."""
