"""What blocks share."""
