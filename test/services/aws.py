"""AWS Signature Version 4, written apart from the extension's so that each checks the other."""

import hashlib
import hmac
import time
from urllib.parse import parse_qsl, quote


def signature(secret, scope, method, target, headers, body):
    path, _, query = target.partition("?")
    pairs = sorted(
        (quote(k, safe=""), quote(v, safe="")) for k, v in parse_qsl(query, keep_blank_values=True)
    )
    names = sorted(headers)
    lines = [method, path, "&".join(f"{k}={v}" for k, v in pairs), *(f"{n}:{headers[n]}" for n in names)]
    canonical = "\n".join([*lines, "", ";".join(names), hashlib.sha256(body).hexdigest()])
    summary = [
        "AWS4-HMAC-SHA256",
        headers["x-amz-date"],
        scope,
        hashlib.sha256(canonical.encode()).hexdigest(),
    ]
    key = f"AWS4{secret}".encode()
    for part in [*scope.split("/"), "\n".join(summary)]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


def signed_headers(key_id, secret, service, method, target, headers, body):
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    headers = headers | {"x-amz-date": now, "x-amz-content-sha256": hashlib.sha256(body).hexdigest()}
    scope = f"{now[:8]}/us-east-1/{service}/aws4_request"
    proof = signature(secret, scope, method, target, headers, body)
    fields = f"Credential={key_id}/{scope}, SignedHeaders={';'.join(sorted(headers))}, Signature={proof}"
    return headers | {"authorization": f"AWS4-HMAC-SHA256 {fields}"}


def is_signed(request, secret, service):
    text = request.headers.get("authorization", "").removeprefix("AWS4-HMAC-SHA256 ")
    fields = dict(field.partition("=")[::2] for field in text.split(", "))
    scope = fields.get("Credential", "").partition("/")[2]
    if not scope.endswith(f"/{service}/aws4_request"):
        return False
    headers = {name: request.headers[name] for name in fields["SignedHeaders"].split(";")}
    return fields["Signature"] == signature(
        secret, scope, request.method, request.target, headers, request.body
    )
