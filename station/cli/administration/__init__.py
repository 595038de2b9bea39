"""Commands that look after the station's data and its users."""
