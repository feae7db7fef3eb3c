from django.contrib.auth.models import User
from django.db import models


class Note(models.Model):
    author = models.ForeignKey(User, models.CASCADE)
    reviewer = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    body = models.TextField()
