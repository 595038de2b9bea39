"""What several commands share: options, printing, progress bars and reading labelled images."""
