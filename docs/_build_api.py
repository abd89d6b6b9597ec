"""Write docs/api.md from the docstrings: python docs/_build_api.py"""

import inspect
import re
from pathlib import Path

import skdppca

MODULES = [skdppca, skdppca.baselines, skdppca.plot, skdppca.metrics, skdppca.datasets]


def call(name, function):
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return f"`{name}{inspect.Signature(parameters)}`"


def markdown(docstring):
    summary, *parts = re.split(r"\n\n(\w+)\n-{3,}\n", docstring.replace("``", "`"))
    blocks = [summary]
    for title, body in zip(parts[::2], parts[1::2], strict=True):
        if title == "Examples":
            blocks.append(f"```pycon\n{body}\n```")
            continue
        entries = []
        for entry in re.split(r"\n(?=\S)", body):
            head, _, text = entry.partition("\n")
            name, _, kind = head.partition(" : ")
            label = f"- `{name}` ({kind})" if kind else f"- `{name}`"
            entries.append(f"{label}: {' '.join(text.split())}" if text else label)
        blocks.append(f"**{title}**\n\n" + "\n".join(entries))
    return "\n\n".join(blocks)


def methods(kind):
    for name, member in inspect.getmembers(kind, inspect.isroutine):
        if not name.startswith("_") and getattr(member, "__module__", "").startswith("skdppca"):
            yield name, member


def reference():
    blocks, seen = ["# API reference", "Built from the docstrings by `docs/_build_api.py`."], set()
    for module in MODULES:
        blocks.append(f"## {module.__name__}")
        for name in module.__all__:
            item = getattr(module, name)
            if inspect.ismodule(item):
                continue
            blocks.append(f"### {name}")
            if inspect.isclass(item) and issubclass(item, Exception):
                blocks.append(inspect.getdoc(item))
                continue
            blocks += [call(name, item), markdown(inspect.getdoc(item))]
            shared = []
            for method, member in methods(item) if inspect.isclass(item) else []:
                text = inspect.getdoc(member)
                if text in seen and not inspect.ismethod(member):
                    shared.append(f"`{method}`")
                else:
                    blocks += [f"#### {call(f'{name}.{method}', member)}", markdown(text)]
                    seen.add(text)
            if shared:
                blocks.append(f"Also {', '.join(shared)}, as above.")
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(reference(), encoding="utf-8")
