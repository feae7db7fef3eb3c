"""probe tells refused credentials from other faults, whatever the service calls them."""

import pytest

from services.standin import Provider
from services.standin_s3 import ObjectStore


@pytest.mark.parametrize("kind", ["s3", "cognito", "keycloak", "clerk"])
def test_a_wrong_secret_is_reachable_and_not_authorised(plain_db, kind):
    with ObjectStore() if kind == "s3" else Provider(kind) as service:
        name = service.add_to(plain_db)
        plain_db.cluster.write_secret(service.secret_name(plain_db), "wrong")
        answer = plain_db.value("SELECT erasure.probe(%s)", name)
    assert (answer["ok"], answer["reachable"], answer["authorised"]) == (False, True, False)
