"""The tools that build the graph, and optimise it as they go."""
