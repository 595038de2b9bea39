"""Access to files, clocks, ports and processes. Nothing here knows about inspection."""
