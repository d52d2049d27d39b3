"""The index as a graph, on a Bolt server."""
