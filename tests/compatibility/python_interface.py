"""The Python package's public names, from its source, so that no framework has to load."""

import ast
from pathlib import Path


def is_public(name):
    return not name.startswith("_") or name.endswith("__")


def function_facts(name, function):
    arguments = function.args
    in_order = [
        each for each in arguments.posonlyargs + arguments.args if each.arg not in ("self", "cls")
    ]
    defaults = [None] * (len(in_order) - len(arguments.defaults)) + arguments.defaults
    if any(ast.unparse(each) == "property" for each in function.decorator_list):
        return
    for position, parameter in enumerate(in_order):
        yield f"python {name} takes {parameter.arg} at {position}"
    for parameter, default in zip(
        in_order + arguments.kwonlyargs, defaults + arguments.kw_defaults
    ):
        yield f"python {name} takes {parameter.arg}"
        if default:
            yield f"python {name} defaults {parameter.arg} to {ast.unparse(default)}"
        else:
            yield f"python {name} requires {parameter.arg}"


def class_facts(name, definition):
    fields = [each for each in definition.body if isinstance(each, ast.AnnAssign)]
    for position, field in enumerate(fields):
        if is_public(field.target.id):
            yield f"python {name}.{field.target.id}"
            yield f"python {name} takes {field.target.id} at {position}"
    for method in definition.body:
        if isinstance(method, ast.FunctionDef) and is_public(method.name):
            yield f"python {name}.{method.name}"
            yield from function_facts(f"{name}.{method.name}", method)
    for node in ast.walk(definition):
        is_set = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        if is_set and ast.unparse(node.value) == "self" and is_public(node.attr):
            yield f"python {name}.{node.attr}"


def find(modules, module, name):
    for node in modules[module].body:
        if isinstance(node, (ast.FunctionDef, ast.ClassDef)) and node.name == name:
            return node
        for alias in node.names if isinstance(node, ast.ImportFrom) and node.level else ():
            if (alias.asname or alias.name) == name:
                return find(modules, node.module, alias.name)
    return None


def facts(package):
    modules = {path.stem: ast.parse(path.read_text()) for path in Path(package).glob("*.py")}
    for module in filter(is_public, modules):
        prefix = "rankfit" if module == "__init__" else f"rankfit.{module}"
        listed = (
            ast.literal_eval(node.value)
            for node in modules[module].body
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__"
        )
        for name in next(listed):
            definition = find(modules, module, name)
            yield f"python {prefix}.{name}"
            if isinstance(definition, ast.ClassDef):
                yield from class_facts(f"{prefix}.{name}", definition)
            elif definition:
                yield from function_facts(f"{prefix}.{name}", definition)
