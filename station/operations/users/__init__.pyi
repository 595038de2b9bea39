from .accounts import (
    MAX_USER_NAME as MAX_USER_NAME,
    MIN_PASSWORD as MIN_PASSWORD,
    add_user as add_user,
    checked_user_name as checked_user_name,
    list_users as list_users,
    remove_user as remove_user,
    set_password as set_password,
    set_role as set_role,
    user_named as user_named,
)
from .audit_trail import audit_value_lines as audit_value_lines, read_audit_page as read_audit_page
from .logins import LOGIN_S as LOGIN_S, log_in as log_in, log_out as log_out, logged_in_user as logged_in_user
