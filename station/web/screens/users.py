"""The Users screen, which adds, changes and removes users."""

from flask import Blueprint, redirect, render_template, request, url_for
from werkzeug import Response

from station.config import Section
from station.domain import OperationError
from station.operations.users import (
    MAX_USER_NAME,
    MIN_PASSWORD,
    add_user,
    list_users,
    remove_user,
    set_password,
    set_role,
    user_named,
)
from station.store.audit import Role
from station.web.shared.access import actor, context, needs
from station.web.shared.forms import read_form
from station.web.shared.language import _
from station.web.shared.notices import show_error, show_success
from station.web.translations.markers import N_

screen = Blueprint("users", __name__, url_prefix="/users")


class _UserNameForm(Section):
    name: str


class _UserRoleForm(_UserNameForm):
    role: Role


class _PasswordForm(Section):
    password: str
    again: str


@screen.get("")
@needs(Role.ENGINEER)
def index() -> str:
    """List the users. After a refusal, the query holds the name and the role that were entered."""
    listed = list_users(context())
    return render_template(
        "users/index.html", users=listed, typed=request.args, roles=list(Role), min_length=MIN_PASSWORD
    )


@screen.get("/edit")
@needs(Role.ENGINEER)
def edit() -> str:
    chosen = user_named(context(), read_form(_UserNameForm).name)
    return render_template("users/user.html", chosen=chosen, roles=list(Role), min_length=MIN_PASSWORD)


@screen.post("/add")
@needs(Role.ENGINEER)
def add() -> Response:
    form = read_form(_UserRoleForm)
    try:
        return _confirm(N_("{name} is added"), add_user(context(), actor(), form.name, form.role, _password()).name)
    except OperationError as error:
        show_error(error)
        return redirect(url_for("users.index", name=form.name[:MAX_USER_NAME], role=form.role.value))


@screen.post("/role")
@needs(Role.ENGINEER)
def role() -> Response:
    form = read_form(_UserRoleForm)
    return _confirm(N_("{name} is changed"), set_role(context(), actor(), form.name, form.role).name)


@screen.post("/password")
@needs(Role.ENGINEER)
def password() -> Response:
    return _confirm(
        N_("{name} is changed"), set_password(context(), actor(), read_form(_UserNameForm).name, _password()).name
    )


@screen.post("/remove")
@needs(Role.ENGINEER)
def remove() -> Response:
    return _confirm(N_("{name} is removed"), remove_user(context(), actor(), read_form(_UserNameForm).name).name)


def _password() -> str:
    typed = read_form(_PasswordForm)
    if typed.password != typed.again:
        raise OperationError("passwords_differ", "the two passwords differ")
    return typed.password


def _confirm(message: str, name: str) -> Response:
    show_success(_(message, name=name))
    return redirect(url_for("users.index"))
