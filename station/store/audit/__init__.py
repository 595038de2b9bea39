"""The audit database. It holds the audit trail, and everything else that people decide or change."""
