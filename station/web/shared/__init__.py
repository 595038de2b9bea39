"""What all screens share: access rights, forms, notices, downloads, long jobs and the cache."""
