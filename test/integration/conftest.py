import pytest

from schemas.app import App


@pytest.fixture
def app(request, plain_db):
    return App(plain_db, getattr(request, "param", "whole"))
