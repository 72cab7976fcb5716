"""Stage 3: turn steps and their feedback into a graph of typed nodes and guards."""
