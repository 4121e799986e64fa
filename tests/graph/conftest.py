from tests.net.conftest import spawn  # noqa: F401
