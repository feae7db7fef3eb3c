"""The platform example on MinIO, with OpenSearch and with Meilisearch."""

import json

import pytest

from services.servers import Meilisearch, Minio, OpenSearch
from support.platform_example import Platform


class RealPlatform(Platform):
    def put(self, keys):
        self.files.put("files", keys)

    def objects(self):
        return set(self.files.keys("files"))

    def index(self, documents):
        fields = {"workspace_id": {"type": "long"}} if self.search.kind == "opensearch" else ["workspace_id"]
        self.search.create_index("records", fields, documents)

    def index_one(self, document):
        if self.search.kind == "opensearch":
            self.search.call("POST", "/records/_doc", json.dumps(document))
        else:
            self.search.add("records", [document])

    def indexed(self):
        return {document["workspace_id"] for document in self.search.documents("records")}


@pytest.mark.parametrize("engine", [OpenSearch, Meilisearch])
def test_reset_then_deletion(plain_db, engine):
    with Minio() as files, engine() as search:
        files.create_bucket("files", versioned=True)
        platform = RealPlatform(plain_db, files, search).fill()
        platform.check_reset()
        platform.put({"exports/published/1/after the reset.zip"})
        platform.index_one({"id": 1000, "workspace_id": 1})
        platform.check_deletion()
