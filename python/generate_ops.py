"""Writes the bindings of the public headers' functions, and their structs as named tuples, with the headers' comments.

- The members of a parameter called `options` become keyword arguments.
- An enum becomes a string, and a default of {} becomes None.
- Operators are Tensor's, in native/operators.cpp.
"""

import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

from declarations import Declarations, Function, Variable

HEADERS = ["ops/*.h", "autograd.h", "files.h", "optimizers.h"]
# tensor() takes the place of the first, and native/tensor.cpp has the others.
BY_HAND = {"from_values", "from_bytes", "to_bytes"}
# The tensors that a struct can do without.
OPTIONAL = {"RelativePositions.queries", "LstmWeights.bias_ih", "LstmWeights.bias_hh"}

# The type that nanobind fills in, and how to make the header's type of it. Others are taken as they are.
ARGUMENTS = {
    "float": ("Number", "static_cast<float>({}.value)"),
    "double": ("Number", "{}.value"),
    "std::filesystem::path": ("Path", "{}.value"),
    "Shape": ("Sizes", "to_shape({})"),
    "Size2d": ("Sizes2d", "to_size2d({})"),
    "Device": ("DeviceChoice", "to_device({})"),
    "std::vector<Tensor>": ("TensorList", "{}.value"),
    "std::span<const Tensor>": ("TensorList", "{}.value"),
}
FIELD_TYPES = {
    "bool": "bool",
    "double": "float",
    "std::int64_t": "int",
    "std::optional<std::int64_t>": "int | None",
    "std::vector<std::int64_t>": "Sequence[int]",
}
FIELD_DEFAULTS = {"true": "True", "false": "False", "{}": "()", "std::numeric_limits<std::int64_t>::max()": "2**63 - 1"}
NOTICE = "Written by generate_ops.py from the public headers."


def in_python_words(lines: list[str]) -> str:
    text = "\n".join(lines)
    for old, new in {"::": ".", "no tensor": "None", "Throw": "Raise", " throw": " raise"}.items():
        text = text.replace(old, new)
    return text


class Generator:
    def __init__(self, declarations: Declarations) -> None:
        self.declared = declarations
        # The structs that the functions take and give, each after those that it holds.
        self.records: dict[str, None] = {}

    def note_type(self, kind: str) -> None:
        for name in re.findall(r"\w+", kind):
            if name in self.declared.structs and name not in ARGUMENTS:
                for field in self.declared.structs[name].fields:
                    self.note_type(field.type)
                self.records[name] = None

    def argument(self, variable: Variable) -> tuple[str, str, str]:
        """Its parameter in the binding, the value to pass on, and its annotation for nanobind."""
        name, default = variable.name, variable.default
        kind = re.sub(r"^std::optional<(.*)>$", r"\1", variable.type)
        self.note_type(kind)
        bound, conversion = ARGUMENTS.get(kind, (kind, "{}"))
        # nanobind would take any integer for a DType.
        annotation = f'nb::arg("{name}")' + (".noconvert()" if kind == "DType" else "")
        if default in ("{}", "std::nullopt"):
            value = f"{name} ? {variable.type}({conversion.format(f'(*{name})')}) : {variable.type}()"
            return f"const std::optional<{bound}>& {name}", value, f"{annotation} = nb::none()"
        if default and kind in self.declared.enums:
            default = f'"{default.partition("::")[2]}"'
        elif default and bound == "Number":
            default = f"double{{{default}}}"
        elif default == "cpu()":
            default = '"cpu"'
        return f"const {bound}& {name}", conversion.format(name), annotation + (f" = {default}" if default else "")

    def docstring(self, function: Function, variables: list[Variable], is_first: bool) -> str:
        paragraphs = [in_python_words(function.comment)]
        for variable in variables:
            choices = self.declared.enums.get(variable.type, {})
            lines = variable.comment + [f"'{choice}': {text}" for choice, text in choices.items() if text]
            if lines:
                paragraphs.append(f"{variable.name}:\n{textwrap.indent(in_python_words(lines), '    ')}")
        if is_first:
            paragraphs += map(in_python_words, function.notes)
        return "\n\n".join(filter(None, paragraphs))

    def binding(self, function: Function, is_first: bool) -> str:
        variables, parameters, annotations, statements, values = [], [], [], [], []
        for given in function.parameters:
            is_options = given.name == "options"
            if is_options:
                annotations.append("nb::kw_only()")
                statements.append(f"{given.type} options;")
                values.append("options")
            for variable in self.declared.options(given.type) if is_options else [given]:
                parameter, value, annotation = self.argument(variable)
                variables.append(variable)
                parameters.append(parameter)
                annotations.append(annotation)
                if is_options:
                    statements.append(f"options.{variable.name} = {value};")
                else:
                    values.append(value)
        self.note_type(function.result)
        body = ["const WithoutGil released;", *statements, f"return treadle::{function.name}({', '.join(values)});"]
        lines = [f'  module.def("{function.name}", []({", ".join(parameters)}) {{', *(f"    {line}" for line in body)]
        extras = [*annotations, f'R"doc({self.docstring(function, variables, is_first)})doc"']
        return "\n".join([*lines, f"  }}, {', '.join(extras)});"])

    def bindings(self) -> Iterator[str]:
        seen = set()
        for function in self.declared.functions:
            if function.name not in BY_HAND and not function.name.startswith("operator"):
                yield self.binding(function, is_first=function.name not in seen)
                seen.add(function.name)

    def casters(self) -> Iterator[str]:
        start = "template <> struct type_caster<{0}> : {1} {{\n  static constexpr auto Name = const_name({2});"
        for name, choices in self.declared.enums.items():
            yield start.format(name, f"ChoiceCaster<{name}>", f'"typing.Literal{list(choices)}"')
            quoted = ", ".join(f'"{choice}"' for choice in choices)
            yield f"  static constexpr std::array kNames = {{{quoted}}};\n}};"
        for name in self.records:
            fields = ", ".join(f"&{name}::{field.name}" for field in self.declared.structs[name].fields)
            yield start.format(name, f"RecordCaster<{name}, {fields}>", f'"treadle._records.{name}"') + "\n};"

    def source(self) -> str:
        bindings = list(self.bindings())
        includes = ["<array>", "<nanobind/stl/map.h>", '"arguments.h"']
        includes += [f'"treadle/{header}"' for header in self.declared.headers]
        lines = [f"// {NOTICE}", *(f"#include {header}" for header in includes)]
        lines += ["namespace nanobind::detail {", "using namespace treadle;", *self.casters(), "}"]
        lines += ["void treadle::python::bind_ops(nb::module_& module) {", *bindings, "}"]
        return "\n".join(lines) + "\n"

    def field(self, record: str, field: Variable) -> str:
        kind = field.type if field.type == "Tensor" or field.type in self.records else FIELD_TYPES[field.type]
        if f"{record}.{field.name}" in OPTIONAL:
            kind += " | None"
        default = "None" if kind.endswith("None") else FIELD_DEFAULTS.get(field.default, field.default)
        comment = f'\n"""{in_python_words(field.comment)}"""' if field.comment else ""
        return f"{field.name}: {kind}{f' = {default}' if default else ''}{comment}"

    def module(self) -> str:
        imports = ["from collections.abc import Sequence", "from typing import NamedTuple"]
        parts = [f'"""{NOTICE}"""', *imports, "from treadle._native import Tensor", f"__all__ = {list(self.records)}"]
        for name in self.records:
            struct = self.declared.structs[name]
            body = [f'"""{in_python_words(struct.comment)}"""'] if struct.comment else []
            body += [self.field(name, field) for field in struct.fields]
            parts.append(f"\n\nclass {name}(NamedTuple):\n" + textwrap.indent("\n".join(body), "    "))
        return "\n".join(parts) + "\n"


def main(include: Path, source: Path, module: Path) -> None:
    generator = Generator(Declarations(include / "treadle", HEADERS))
    source.write_text(generator.source(), encoding="utf-8")
    module.write_text(generator.module(), encoding="utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
