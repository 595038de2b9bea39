"""What people can do to a station. The page and the command line both call these."""
