"""What `select`, `stability` and the linear `simulate` share."""
