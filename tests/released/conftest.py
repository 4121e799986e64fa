from tests.net.conftest import running  # noqa: F401
