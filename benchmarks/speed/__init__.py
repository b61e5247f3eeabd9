"""These time jobs through a real service, beside the peers that do the same work."""
