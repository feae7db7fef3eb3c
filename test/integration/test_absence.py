"""A provider also reports as missing what is no id of its own, while that person's account lives on."""

import pytest

from services.app import App
from services.standin import Provider


@pytest.mark.parametrize(
    ("kind", "an_id", "no_id"),
    [
        ("clerk", "user_2abc", "42"),
        ("workos", "user_01E4", "ann@example.com"),
        ("auth0", "auth0|63d1", "63d1"),
        ("keycloak", "0b6c5d0e-7c1f-4a52-9f0e-3d2a1b4c5d6e", "ann@example.com"),
        ("scim", "2819c223", "ann@example.com"),
    ],
)
def test_absence_counts_only_for_what_could_be_an_id(db, kind, an_id, no_id):
    with Provider(kind) as provider:
        app = App(db).with_users(provider.add_to(db))
        app.expect(app.erase(an_id), "completed")
        operation = app.erase(no_id)
        app.expect(operation, "failed", "absence_unproven")

        provider.accounts.add(no_id)
        app.expect(app.retry(operation), "completed")
        assert not provider.accounts
