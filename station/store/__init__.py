"""Everything that a station stores in its data folder, and the backup and repair of that data."""
