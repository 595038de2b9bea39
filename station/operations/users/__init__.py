"""The page's users, their logins, and the audit trail of what they did."""
