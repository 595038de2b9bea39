"""The checks of `station check`: the station's files, devices, data and PC."""
