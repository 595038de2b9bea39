"""A backup is a folder with the station's files under `station`, its data under `data`, and their checksums."""
