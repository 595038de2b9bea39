"""Commands that read the records: searches, replays, reports and the audit trail."""
