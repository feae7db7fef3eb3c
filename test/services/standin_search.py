"""The part of Meilisearch that a purge uses. Its tasks have ended by the time they are looked at."""

import json
import re

from .standin_http import Reply, StandIn


class SearchIndex(StandIn):
    """One index, whose documents have the primary key "id"."""

    kind = "meilisearch"

    def __init__(self, index):
        self.path = f"/indexes/{index}"
        self.documents = []
        self._deleted = []
        super().__init__()

    def answer(self, request):
        if request.headers.get("authorization") != f"Bearer {self.secret}":
            return Reply(403, {"code": "invalid_api_key"})
        if request.path.startswith("/tasks/"):
            deleted = self._deleted[int(request.path.removeprefix("/tasks/"))]
            return Reply(200, {"status": "succeeded", "details": {"deletedDocuments": deleted}})
        if request.path == self.path:
            return Reply(200, {"primaryKey": "id"})
        if request.path == f"{self.path}/documents/fetch":
            field, value = re.fullmatch(r'"(.*)" = "(.*)"', json.loads(request.body)["filter"]).groups()
            found = [document for document in self.documents if str(document[field]) == value]
            return Reply(200, {"results": found, "total": len(found)})
        if request.path == f"{self.path}/documents/delete-batch":
            left = [document for document in self.documents if document["id"] not in json.loads(request.body)]
            self._deleted.append(len(self.documents) - len(left))
            self.documents = left
            return Reply(202, {"taskUid": len(self._deleted) - 1})
        return Reply(404, {"code": "index_not_found"})
