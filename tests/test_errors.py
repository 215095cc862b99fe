import ast
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from typer.main import get_command

import gpukmeans
from gpukmeans.errors import InputError, Message, Parameter
from gpukmeans_cli.app import COMMANDS, app_of


def shout(parameter):
    return parameter.name.upper()


def test_a_nested_message_keeps_its_parameters():
    message = Message("Column tol: ", Message("give ", Parameter("sep", ";")), ".")
    assert message == "Column tol: give sep=';'."
    assert message.spelt(shout) == "Column tol: give SEP."


def test_an_error_keeps_its_parameters_when_it_is_pickled():
    with pytest.raises(InputError) as raised:
        gpukmeans.KMeans(5).fit(np.eye(2))
    copy = pickle.loads(pickle.dumps(raised.value))
    assert type(copy) is InputError
    assert str(copy) == "n_clusters=5 is more than the 2 rows of X. Ask for fewer clusters."
    assert copy.message.spelt(shout).startswith("N_CLUSTERS is more than")


def test_no_string_in_the_library_holds_an_option_or_a_command():
    flags = {
        flag
        for command in get_command(app_of()).commands.values()
        for option in command.params
        for flag in (*option.opts, *option.secondary_opts)
        if flag.startswith("-")
    }
    assert {"-k", "--no-header"} <= flags
    words = [*flags, *(f"gpukmeans {command}" for command in COMMANDS)]
    pattern = re.compile(rf"(?<![\w-])({'|'.join(words)})(?![\w-])")
    found = [
        f"{path}:{node.lineno}"
        for path in Path(gpukmeans.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Constant) and pattern.search(str(node.value))
    ]
    assert not found
