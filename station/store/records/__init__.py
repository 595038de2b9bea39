"""The records database, with one record for each part. Only the line writes to it."""
