"""An S3 store without versioning."""

from urllib.parse import quote_plus
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from . import aws
from .standin_http import Reply, StandIn


def error(code, key=""):
    return f"<Error><Key>{escape(key)}</Key><Code>{code}</Code></Error>"


class ObjectStore(StandIn):
    """One bucket. objects is the set of its keys, and refused maps a key to the error that deleting it gives."""

    kind = "s3"
    own_settings = {"access_key_id": "AKIDTEST"}

    def __init__(self, objects=(), bucket="files"):
        self.bucket = bucket
        self.objects = set(objects)
        self.refused = {}
        super().__init__()

    def answer(self, request):
        if not aws.is_signed(request, self.secret, "s3"):
            return Reply(403, error("SignatureDoesNotMatch"))
        if request.path == "/":
            return Reply(200, "<ListAllMyBucketsResult/>")
        if request.path != f"/{self.bucket}":
            return Reply(404, error("NoSuchBucket"))
        if "versions" in request.query:
            return self._list(request.query)
        if "uploads" in request.query:
            return Reply(
                200,
                "<ListMultipartUploadsResult><IsTruncated>false</IsTruncated></ListMultipartUploadsResult>",
            )
        keys = {node.text for node in ElementTree.fromstring(request.body).findall("{*}Object/{*}Key")}
        self.objects -= keys - self.refused.keys()
        errors = "".join(error(code, key) for key, code in self.refused.items() if key in keys)
        return Reply(200, f"<DeleteResult>{errors}</DeleteResult>")

    def _list(self, query):
        prefix, after, most = query.get("prefix", ""), query.get("key-marker", ""), int(query["max-keys"])
        keys = sorted(key for key in self.objects if key.startswith(prefix) and key > after)
        page = "".join(
            f"<Version><Key>{quote_plus(k)}</Key><VersionId>null</VersionId></Version>" for k in keys[:most]
        )
        head = f"<EncodingType>url</EncodingType><IsTruncated>{str(len(keys) > most).lower()}</IsTruncated>"
        return Reply(200, f"<ListVersionsResult>{head}{page}</ListVersionsResult>")
