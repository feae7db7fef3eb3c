"""One alert on the health view covers everything that needs an admin."""

import pytest

from support.jobs import health


@pytest.mark.parametrize(
    "remedy", ["UPDATE visits SET pages = 1", "SELECT erasure.drop_retention_policy('short')"]
)
def test_a_retention_policy_counts_as_failed_while_it_errs(plain_db, remedy):
    plain_db.execute("""
        CREATE TABLE visits AS SELECT 0 AS pages;
        CREATE TABLE sessions AS SELECT true AS expired;
        SELECT erasure.add_retention_policy('short', 'visits', '60 / pages > 1');
        SELECT erasure.add_retention_policy('expired', 'sessions', 'expired')""")
    role = plain_db.create_role("prometheus")
    plain_db.execute("SELECT erasure.grant_access(%s, 'monitor')", role)
    monitor = plain_db.connect(role)
    assert health(monitor)["failed"] == 0
    plain_db.execute("CALL erasure.run_due()")
    assert health(monitor)["failed"] == 1
    plain_db.execute(remedy)
    plain_db.execute("CALL erasure.run_due()")
    assert health(monitor)["failed"] == 0
