"""What real servers and stand-ins have in common."""

import json


class Service:
    """A context manager with a url. Subclasses give kind, secret and own_settings."""

    secret = "a-secret-for-the-tests"
    own_settings = {}
    certificate = None

    def settings(self, **changes):
        """For add_service. The secret's file is named after the kind; None leaves a setting out."""
        trust = {"ca_file": str(self.certificate.path)} if self.certificate else {"allow_local_http": True}
        merged = {"url": self.url, "secret": self.kind} | trust | self.own_settings | changes
        return {name: value for name, value in merged.items() if value is not None}

    def add_to(self, db, name=None, *, write_secret=True, **changes):
        """Adds this service to a database, and returns its name."""
        name = name or self.kind
        own_file = {"secret": self.secret_name(db, name)} if "secret" in self.settings() else {}
        settings = self.settings(**own_file | changes)
        if write_secret and "secret" in settings:
            db.cluster.write_secret(settings["secret"], self.secret)
        db.execute("SELECT erasure.add_service(%s, %s, %s)", name, self.kind, json.dumps(settings))
        return name

    def secret_name(self, db, name=None):
        """Databases share their server's secrets."""
        return f"{db.name}-{name or self.kind}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
