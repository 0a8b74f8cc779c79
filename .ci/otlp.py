"""Checks `calls --format otlp`, on standard input, against OpenTelemetry's protobuf definitions."""
import base64
import json
import sys

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

ID_BYTES = {"traceId": 16, "spanId": 8, "parentSpanId": 8}

count = 0
for line in sys.stdin:
    request = json.loads(line)
    spans = [s for r in request["resourceSpans"] for c in r["scopeSpans"] for s in c["spans"]]
    ids = {span["spanId"] for span in spans}
    assert len(ids) == len(spans), "a span's id is repeated"
    for span in spans:
        assert span.get("parentSpanId", span["spanId"]) in ids, "a parent is absent"
        # OTLP/JSON differs from protobuf's own JSON in one way: its ids are hex, not base64.
        for key in ID_BYTES.keys() & span.keys():
            raw = bytes.fromhex(span[key])
            assert len(raw) == ID_BYTES[key], key
            span[key] = base64.b64encode(raw).decode()
    # This refuses an unknown member, and a value of the wrong type.
    ParseDict(request, ExportTraceServiceRequest())
    count += len(spans)
assert count > 0, "there are no spans"
print(f"OTLP: {count} spans fit the protobuf definitions")
