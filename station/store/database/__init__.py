"""Opening, migrating, checking and replacing SQLite files. The three databases of a station share this code."""
