"""What each cell of a table times, and how its result is checked."""
