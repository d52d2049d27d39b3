"""Matrix, through the client-server API, in rooms that are not encrypted."""
