"""What joins parts into tests, and runs tests over streams."""
