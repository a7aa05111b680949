"""`autotile` commands in the test's own process."""

from typer.testing import CliRunner

from autotile.cli import app


def invoke(*arguments):
    """For a test that looks at the exit status itself."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def run(*arguments, status=0):
    result = invoke(*arguments)
    assert result.exit_code == status, result.output
    return result


def printed(*arguments):
    return run(*arguments).stdout
