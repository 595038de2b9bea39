"""Making a taught model faster."""
