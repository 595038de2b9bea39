"""Runs blark's syntax tree of the little Structured Text that the block uses.

It refuses whatever vendors treat differently: mixed types, arithmetic on bit strings, an overflow, a conversion that
loses bits, an index out of range, a FOR loop of one pass (matiec skips it). AND, OR and SEL evaluate every
operand. An unknown construct is an error.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass

from blark import transform as tf
from blark.parse import parse_source_code

NUMBERS = {"INT": range(-(2**15), 2**15), "UINT": range(2**16), "DINT": range(-(2**31), 2**31), "UDINT": range(2**32)}
RANGES = NUMBERS | {"BYTE": range(2**8), "WORD": range(2**16)}
LITERAL = "a literal without a type"
LOGIC = {"AND": operator.and_, "OR": operator.or_}
EQUALITY = {"=": operator.eq, "<>": operator.ne}
ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.floordiv, "MOD": operator.mod}


class StError(Exception):
    pass


def require(condition, message):
    if not condition:
        raise StError(message)


@dataclass(frozen=True)
class Array:
    indices: range
    element: object


@dataclass(frozen=True)
class Value:
    """A checked expression. `get` takes the variables by name."""

    kind: object
    get: Callable


def blank(kind):
    if isinstance(kind, Array):
        return {index: blank(kind.element) for index in kind.indices}
    if isinstance(kind, dict):
        return {name: blank(field) for name, field in kind.items()}
    return False if kind == "BOOL" else 0


def fitted(kind, get):
    allowed = RANGES[kind]

    def checked(env):
        if (number := get(env)) not in allowed:
            raise StError(f"{number} does not fit {kind}")
        return number

    return Value(kind, checked)


def typed(value, kind):
    if value.kind == LITERAL and kind in NUMBERS:
        fitted(kind, value.get).get(None)
    else:
        require(value.kind == kind, f"{value.kind} where {kind} is needed")
    return value.get


def common(left, right):
    kind = right.kind if left.kind == LITERAL else left.kind
    require(kind != LITERAL, "neither operand has a type")
    return kind, typed(left, kind), typed(right, kind)


def natural(get):
    def checked(env):
        require((number := get(env)) >= 0, "division with a negative number")
        return number

    return checked


def declarations_in(text):
    return parse_source_code(text).transform().items


class Source:
    def __init__(self, text, parse=declarations_in):
        self.types, self.units = {}, {}
        for item in parse(text):
            if isinstance(item, tf.DataTypeDeclaration):
                self.types[item.declaration.name] = self._declared_type(item.declaration)
            else:
                self.units[item.name] = Unit(self, item)

    def kind_of(self, spec):
        if isinstance(spec, tf.ArraySpecification):
            (bounds,) = spec.subranges
            return Array(range(int(bounds.start.value), int(bounds.stop.value) + 1), self._named(spec.type.type_name))
        return self._named(spec.type)

    def _named(self, name):
        return str(name) if name in RANGES or name == "BOOL" else self.types[name]

    def _declared_type(self, node):
        if isinstance(node, tf.StructureTypeDeclaration):
            return {str(v.name): self.kind_of(field.init.spec) for field in node.declarations for v in field.variables}
        return self.kind_of(node.init.spec)


class Unit:
    """A function or a function block. `body` runs it once on the variables that `instance` makes."""

    def __init__(self, source, node):
        self._source = source
        self.kinds, self.constants, self.inputs, self.outputs = {}, {}, [], []
        self._read_only = set()
        if isinstance(node, tf.Function):
            self.kinds[str(node.name)] = source.kind_of(node.return_type.type)
        for section in node.declarations:
            for item in section.items:
                for variable in item.variables:
                    self._declare(section, str(variable.name), getattr(item, "init", item))
        self.body = self._statements(node.body)

    def instance(self):
        return {name: blank(kind) for name, kind in self.kinds.items()} | self.constants

    def _declare(self, section, name, init):
        taken = (*self.kinds, *self._source.types, *self._source.units)
        require(name.upper() not in map(str.upper, taken), f"{name} is declared twice: names have no case")
        self.kinds[name] = self._source.kind_of(init.spec)
        if value := getattr(init, "value", None):
            require(section.attrs == tf.VariableAttributes.constant, f"{name}: only constants take a value here")
            self.constants[name] = typed(self._expression(value), self.kinds[name])(None)
            self._read_only.add(name)
        elif isinstance(section, tf.InputDeclarations):
            self.inputs.append(name)
            self._read_only.add(name)
        elif isinstance(section, tf.OutputDeclarations | tf.InputOutputDeclarations):
            self.outputs.append(name)

    def _statements(self, node):
        """Like each statement, the result returns True for EXIT."""
        steps = [self._statement(statement) for statement in node.statements]

        def run(env):
            for step in steps:  # noqa: SIM110  (any() takes twice as long)
                if step(env):
                    return True
            return False

        return run

    def _statement(self, node):
        match node:
            case tf.AssignmentStatement(variables=[target]):
                require(str(getattr(target.name, "name", target.name)) not in self._read_only, f"{target} is read-only")
                kind, holder, key = self._place(target)
                require(isinstance(kind, str), "only single values are assigned")
                get = typed(self._expression(node.expression), kind)
                return lambda env: operator.setitem(holder(env), key(env), get(env))
            case tf.IfStatement():
                return self._if(node)
            case tf.ForStatement(step=None):
                return self._for(node)
            case tf.WhileStatement():
                return self._while(node)
            case tf.ExitStatement():
                return lambda env: True
        raise StError(f"unknown statement: {node}")

    def _if(self, node):
        branches = [(self._as(b.if_expression, "BOOL"), self._statements(b.statements)) for b in (node, *node.else_ifs)]
        if node.else_clause:
            branches.append((lambda env: True, self._statements(node.else_clause.statements)))

        def run(env):
            for condition, body in branches:
                if condition(env):
                    return body(env)
            return False

        return run

    def _for(self, node):
        name = str(node.control.name)
        require(self.kinds[name] == "INT" and name not in self._read_only, f"{name} cannot count this loop")
        first, last = self._as(node.from_, "INT"), self._as(node.to, "INT")
        self._read_only.add(name)
        body = self._statements(node.statements)
        self._read_only.remove(name)

        def run(env):
            require(first(env) != last(env), "a FOR loop runs only once")
            for env[name] in range(first(env), last(env) + 1):  # noqa: B020
                if body(env):
                    break
            # The standard leaves its value after the loop open.
            env[name] = None

        return run

    def _while(self, node):
        condition, body = self._as(node.expression, "BOOL"), self._statements(node.statements)

        def run(env):
            for _ in range(1000):
                if not condition(env) or body(env):
                    return
            raise StError("a loop does not end")

        return run

    def _place(self, node):
        """A variable's type, and how to find the dictionary and the key that hold it."""
        name = str(getattr(node.name, "name", node.name))
        require(name in self.kinds, f"{name} is not declared")
        place = self.kinds[name], lambda env: env, lambda env: name
        for element in getattr(node, "elements", ()):
            place = self._inside(*place, element)
        return place

    def _inside(self, kind, holder, key, element):
        def outer(env):
            return holder(env)[key(env)]

        if isinstance(element, tf.FieldSelector):
            field = str(element.field.name)
            return kind[field], outer, lambda env: field
        (subscript,) = element.subscripts
        get = self._as(subscript, "INT")

        def index(env):
            require((number := get(env)) in kind.indices, "an index is out of range")
            return number

        return kind.element, outer, index

    def _as(self, node, kind):
        return typed(self._expression(node), kind)

    def _expression(self, node):
        match node:
            case tf.Boolean():
                truth = node.value.upper() == "TRUE"
                return Value("BOOL", lambda env: truth)
            case tf.Integer() | tf.BitString():
                number = int(node.value, node.base)
                return (
                    fitted(str(node.type_name), lambda _: number)
                    if node.type_name
                    else Value(LITERAL, lambda _: number)
                )
            case tf.SimpleVariable():
                return Value(self._place(node)[0], operator.itemgetter(str(node.name)))
            case tf.MultiElementVariable():
                kind, holder, key = self._place(node)
                return Value(kind, lambda env: holder(env)[key(env)])
            case tf.ParenthesizedExpression():
                return self._expression(node.expr)
            case tf.UnaryOperation(op="NOT"):
                get = self._as(node.expr, "BOOL")
                return Value("BOOL", lambda env: not get(env))
            case tf.BinaryOperation():
                return self._binary(str(node.op), *common(self._expression(node.left), self._expression(node.right)))
            case tf.FunctionCall() if not any(parameter.name for parameter in node.parameters):
                return self._call(str(node.name.name), [self._expression(p.value) for p in node.parameters])
        raise StError(f"unknown expression: {node}")

    def _binary(self, symbol, kind, left, right):
        allowed = EQUALITY | (LOGIC if kind == "BOOL" else ORDER | ARITHMETIC if kind in NUMBERS else {})
        require(symbol in allowed, f"{symbol} on {kind}")
        apply = allowed[symbol]
        if symbol in ("/", "MOD"):
            left, right = natural(left), natural(right)
        if symbol in ARITHMETIC:
            return fitted(kind, lambda env: apply(left(env), right(env)))
        return Value("BOOL", lambda env: apply(left(env), right(env)))

    def _call(self, name, arguments):
        match name.split("_TO_"), arguments:
            case [old, new], [argument] if old in RANGES:
                return fitted(new, typed(argument, old))
            case ["MIN"], [a, b]:
                kind, left, right = common(a, b)
                return Value(kind, lambda env: min(left(env), right(env)))
            case ["SEL"], [choice, a, b]:
                chosen, (kind, left, right) = typed(choice, "BOOL"), common(a, b)
                return Value(kind, lambda env: (left(env), right(env))[chosen(env)])
        require(name in self._source.units, f"unknown function {name}")
        unit = self._source.units[name]
        given = [(key, typed(value, unit.kinds[key])) for key, value in zip(unit.inputs, arguments, strict=True)]

        def run(env):
            variables = {key: get(env) for key, get in given}
            unit.body(variables)
            return variables[name]

        return Value(unit.kinds[name], run)
