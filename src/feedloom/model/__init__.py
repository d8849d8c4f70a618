"""Values, ids, events and errors."""
