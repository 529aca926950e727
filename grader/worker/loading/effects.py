"""What a top-level statement would do to the module's names, worked out without running it.

Calls are followed into the student's own functions and methods, which are matched by name.
"""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from .. import plain_name

ANY = "*"  # stands for the names that `import *`, `exec` or `globals()` may set
MUTATING_METHODS = frozenset(
    """append appendleft extend insert remove pop popitem clear sort reverse rotate update setdefault add
    discard fill put resize itemset register __setitem__ __setattr__ __delitem__""".split()
)
# These change their first argument.
MUTATING_FUNCTIONS = frozenset(
    """setattr delattr setitem shuffle copyto put place putmask fill_diagonal at heappush heapify
    insort""".split()
)
# What these return is, or holds, a part of what they were given.
VIEWS = frozenset(
    """getattr vars enumerate zip reversed sorted list tuple iter next get setdefault values items reshape
    ravel view asarray partial""".split()
)
METACLASSES = {"type", "ABCMeta"}
# These leave nothing behind that graded code could need.
REPORTING = frozenset("close flush write writerow info debug warning error log".split())

Function = ast.FunctionDef | ast.AsyncFunctionDef
Target = tuple[str, str]  # a name, and the part of it: "" for the name itself, ".attribute", "[key" or "["
SOMEHOW = "("  # the part that is changed by a call which is made for its effect, but cannot be followed


@dataclass
class Effects:
    targets: set[Target] = field(default_factory=set)
    of_callees: set[Target] = field(default_factory=set)  # globals, whatever the caller's own names are
    runs_graded_code: bool = False
    returned: set[str] = field(default_factory=set)  # the names whose objects a function may hand out


class Tracer:
    """Is shown a module's statements in order. `graded` has the plain, dotted names that checks call."""

    def __init__(self, graded: Collection[str]) -> None:
        self._graded = graded
        self._graded_methods = {name.rpartition(".")[2] for name in graded if "." in name}
        self._functions: dict[str, Function] = {}
        self._classes: dict[str, ast.ClassDef] = {}
        self._methods: dict[str, list[Function]] = defaultdict(list)
        self._aliases: dict[str, set[str]] = defaultdict(set)
        self._kin: dict[str, set[str]] = defaultdict(set)  # as a cursor is to the connection that made it
        self._imported: dict[str, Function] = {}
        self._known: dict[Function, Effects] = {}

    def learn(self, statements: list[ast.stmt]) -> None:
        """Takes in what the student's other files define."""
        for statement in statements:
            if isinstance(statement, Function | ast.ClassDef):
                self._define(statement)
        self._imported.update(self._functions)

    def effects(self, statement: ast.stmt) -> Effects:
        effects = self._trace(list(_executed(statement)), self._aliases, is_top_level=True)
        if isinstance(statement, ast.ClassDef):  # what its body binds is the class's own
            effects.targets = {
                (name, part) for name, part in effects.targets if part or name == statement.name
            }
        effects.targets |= effects.of_callees
        return effects

    def _define(self, node: Function | ast.ClassDef) -> None:
        self._known.clear()
        if isinstance(node, ast.ClassDef):
            self._classes[node.name] = node
            for member in node.body:
                if isinstance(member, Function):
                    self._methods[member.name].append(member)
                    if member.name in ("__init__", "__new__") and METACLASSES & set(
                        map(_last_name, node.bases)
                    ):
                        self._methods["__init_subclass__"].append(member)
        else:
            self._functions[node.name] = node

    def _of_function(self, function: Function) -> Effects:
        """Its targets include its parameters, which each call replaces with its arguments."""
        if function not in self._known:
            self._known[function] = Effects()  # ends recursion
            nodes = [node for statement in function.body for node in ast.walk(statement)]
            declared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
            effects = self._trace(nodes, defaultdict(set), is_top_level=False)
            own = {name for name, part in effects.targets if not part} - declared - {ANY}
            own_data = own - {each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg)}
            effects.targets = {
                (n, part) for n, part in effects.targets if n not in (own_data if part else own)
            } | effects.of_callees
            effects.returned -= own
            self._known[function] = effects
        return self._known[function]

    def _trace(self, nodes: list[ast.AST], aliases: dict[str, set[str]], is_top_level: bool) -> Effects:
        effects = Effects()
        changed: list[tuple[ast.expr, str]] = []
        returned: list[ast.expr] = []
        for node in nodes:
            if isinstance(node, ast.Name):
                if isinstance(node.ctx, ast.Store):
                    effects.targets.add((node.id, ""))
            elif isinstance(node, ast.Call):
                changed += self._call(node.func, node.args, node.keywords, effects)
            elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
                callee = node.value.func
                if _last_name(callee) not in REPORTING and not any(
                    self._callees(_last_name(callee), _receiver(callee))
                ):
                    touched = {each for name, _ in self._sources(callee) for each in _closure(name, aliases)}
                    effects.targets |= {
                        (each, SOMEHOW) for name in touched for each in _closure(name, self._kin)
                    }
            elif isinstance(node, ast.Attribute | ast.Subscript):
                if not isinstance(node.ctx, ast.Load):
                    changed.append((node.value, _part(node)))
            elif isinstance(node, ast.Assign | ast.AnnAssign | ast.For | ast.comprehension):
                self._note_aliases(node, aliases)
                if is_top_level and isinstance(node, ast.Assign) and isinstance(node.value, ast.Call):
                    self._note_kin(node.targets, node.value)
            elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
                changed.append((node.target, "["))
            elif isinstance(node, ast.alias):
                effects.targets.add((node.asname or node.name.partition(".")[0], ""))
            elif isinstance(node, ast.Return) and node.value:
                returned.append(node.value)
            elif isinstance(node, Function | ast.ClassDef):
                effects.targets.add((node.name, ""))
                itself: list[ast.expr] = [ast.Name(node.name)]
                for decorator in node.decorator_list:
                    changed += self._call(decorator, itself, [], effects)
                for base in [
                    *getattr(node, "bases", []),
                    *(each.value for each in getattr(node, "keywords", [])),
                ]:
                    changed += self._call(ast.Attribute(base, "__init_subclass__"), [], [], effects)
                if is_top_level:
                    self._define(node)
        for value, part in changed:
            for name, inner in self._sources(value):
                # `a.b.c = 1` sets both b and c.
                parts = {inner or part, part} if part[0] == "." else {inner or part}
                effects.targets |= {(each, one) for each in _closure(name, aliases) for one in parts}
        effects.returned = {
            each for value in returned for name, _ in self._sources(value) for each in _closure(name, aliases)
        }
        return effects

    def _note_aliases(
        self, node: ast.Assign | ast.AnnAssign | ast.For | ast.comprehension, aliases: dict[str, set[str]]
    ) -> None:
        value = node.iter if isinstance(node, ast.For | ast.comprehension) else node.value
        sources = {name for name, _ in self._sources(value)} if value else set()
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            for name in ast.walk(target):
                if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store):
                    aliases[name.id] |= sources

    def _note_kin(self, targets: list[ast.expr], call: ast.Call) -> None:
        made = {each.id for target in targets for each in ast.walk(target) if isinstance(each, ast.Name)}
        makers = {name for name, _ in self._sources(call.func)} if _receiver(call.func) else set()
        for name in made:
            self._kin[name] = made | makers

    def _sources(self, value: ast.expr, part: str = "") -> Iterator[Target]:
        """The names whose objects a value may be, or be a part of."""
        if isinstance(value, ast.Name):
            yield (ANY, "[") if value.id == "builtins" else (value.id, part)
        elif isinstance(value, ast.Attribute | ast.Subscript):
            if getattr(value.value, "attr", "") == "modules":
                yield ANY, "["
            yield from self._sources(value.value, _part(value))
        elif isinstance(value, ast.Tuple | ast.List | ast.Dict | ast.IfExp | ast.BoolOp | ast.Starred):
            for item in ast.iter_child_nodes(value):
                if isinstance(item, ast.expr):
                    yield from self._sources(item, part)
        elif isinstance(value, ast.Call):
            name = _last_name(value.func)
            if name in ("globals", "locals", "vars") and not value.args:
                yield ANY, "["
            elif isinstance(value.func, ast.Name) and name in self._functions:
                function = self._functions[name]
                cached = [name] if function.decorator_list else []
                yield from ((each, part) for each in [*cached, *self._of_function(function).returned])
            elif name in VIEWS:
                for given in filter(None, [getattr(value.func, "value", None), *value.args]):
                    yield from self._sources(given, part)

    def _call(
        self, callee: ast.expr, args: list[ast.expr], keywords: list[ast.keyword], effects: Effects
    ) -> Iterator[tuple[ast.expr, str]]:
        """Adds what a call does to globals, and yields the values that it changes in place."""
        name, receiver = _last_name(callee), _receiver(callee)
        if plain_name(name) in (self._graded_methods if receiver else self._graded):
            # What graded code does to globals it does again when it is graded.
            effects.runs_graded_code = True
            return
        if name == "exec":
            effects.targets.add((ANY, ""))
        if receiver and name in MUTATING_METHODS:
            yield receiver, "["
        if args and name in MUTATING_FUNCTIONS:
            key = getattr(args[1], "value", None) if name == "setattr" and args[1:] else None
            yield args[0], f".{key}" if isinstance(key, str) else "["
        yield from ((keyword.value, "[") for keyword in keywords if keyword.arg == "out")
        for function, first in self._callees(name, receiver):
            inner = self._of_function(function)
            effects.runs_graded_code |= inner.runs_graded_code
            signature = function.args
            positional = [each.arg for each in signature.posonlyargs + signature.args]
            passed: dict[str | None, ast.expr] = {each.arg: each.value for each in keywords}
            passed.update(zip(positional, [*first, *args], strict=False))
            if signature.vararg:
                passed[signature.vararg.arg] = ast.Tuple(args)
            for target in inner.targets:
                if target[0] in passed and target[1]:
                    yield passed[target[0]], target[1]
                elif target[0] not in positional:
                    effects.of_callees.add(target)

    def _callees(self, name: str, receiver: ast.expr | None) -> Iterator[tuple[Function, list[ast.expr]]]:
        """The student's functions that a call may reach, each with the arguments that Python adds."""
        if receiver:
            for method in self._methods.get(name, []):
                is_static = "staticmethod" in map(_last_name, method.decorator_list)
                yield method, [] if is_static else [receiver]
            yield from [(self._imported[name], [])] if name in self._imported else ()  # as in `utils.setup()`
            return
        for meaning in _closure(name, self._aliases):
            if meaning in self._functions:
                yield self._functions[meaning], []
            for member in self._classes[meaning].body if meaning in self._classes else []:
                if isinstance(member, Function) and member.name in ("__init__", "__post_init__"):
                    yield member, [ast.Constant(None)]


def _executed(statement: ast.stmt) -> Iterator[ast.AST]:
    """The nodes that run with the statement, in order. The bodies of the functions that it defines do not."""
    pending: list[ast.AST] = [statement]
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, Function):
            children: list[ast.AST] = [*node.decorator_list, *node.args.defaults]
        elif isinstance(node, ast.ClassDef):
            children = [*node.decorator_list, *(each for each in node.body if not isinstance(each, Function))]
        elif isinstance(node, ast.comprehension):  # its variable is its own
            children = [node.iter, *node.ifs]
        else:
            children = [] if isinstance(node, ast.Lambda) else list(ast.iter_child_nodes(node))
        pending += reversed(children)


def _part(node: ast.Attribute | ast.Subscript) -> str:
    if isinstance(node, ast.Attribute):
        return "[" if node.attr == "__dict__" else f".{node.attr}"
    return f"[{node.slice.value!s}" if isinstance(node.slice, ast.Constant) else "["


def _receiver(callee: ast.expr) -> ast.expr | None:
    return callee.value if isinstance(callee, ast.Attribute) else None


def _last_name(node: ast.expr) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _closure(name: str, aliases: dict[str, set[str]]) -> list[str]:
    names = [name]
    for each in names:
        names += aliases.get(each, set()).difference(names)
    return names
