import json

from django.contrib.auth.models import Group, User
from django.db import DatabaseError, connection, transaction
from django.test import TestCase, TransactionTestCase

from .models import Note


def erase(user: User, idempotency_key: str) -> dict[str, str]:
    with connection.cursor() as cursor:
        cursor.execute("SELECT erasure.erase_subject(%s, %s)", [user.username, idempotency_key])
        return json.loads(cursor.fetchone()[0])


class InATransaction(TestCase):
    """Each test is rolled back, its fences included, so the next can use the same names."""

    def setUp(self) -> None:
        self.alice = User.objects.create(username="alice")
        self.bob = User.objects.create(username="bob")

    def test_her_notes_go_and_those_she_reviewed_stay(self) -> None:
        self.alice.groups.add(Group.objects.create(name="editors"))
        Note.objects.create(author=self.alice, body="hers")
        Note.objects.create(author=self.bob, reviewer=self.alice, body="his")

        self.assertEqual(erase(self.alice, "django-request-0001")["status"], "completed")

        self.assertEqual(list(Note.objects.values_list("body", "reviewer")), [("his", None)])
        self.assertEqual(list(User.objects.all()), [self.bob])
        self.assertEqual(Group.objects.get().user_set.count(), 0)

    def test_she_cannot_be_saved_again(self) -> None:
        erase(self.alice, "django-request-0001")
        with self.assertRaisesMessage(DatabaseError, "profile_erased"), transaction.atomic():
            self.alice.save()


class Committed(TransactionTestCase):
    """Django empties only its own tables afterwards. The fence stays, so the name is used once."""

    def test_erasure_commits(self) -> None:
        erase(User.objects.create(username="carol"), "django-request-0002")
        with self.assertRaisesMessage(DatabaseError, "profile_erased"):
            User.objects.create(username="carol")
