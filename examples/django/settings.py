"""django-admin migrate --settings=settings --pythonpath=., with PGHOST and the rest set."""

import os

SECRET_KEY = "only-an-example"
INSTALLED_APPS = ["django.contrib.contenttypes", "django.contrib.auth", "notes"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}}
