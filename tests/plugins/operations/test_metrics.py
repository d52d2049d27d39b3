"""The `metrics` plugin on a port of its own, with a collector of traces."""

import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest
from fake_openai import FakeOpenAI, call, error
from nats_server import NatsServer
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from ports import free_port
from prometheus_client.parser import text_string_to_metric_families
from running import Home, model_environment, until

from hubbub.kernel import App
from hubbub.schemas import InputError

BEARER = {"Authorization": "Bearer hush-0123456789"}
TABLES = """
[plugins.metrics]
listen = {metrics}
token = "hush-0123456789"
{more}
[plugins.http]
listen = {http}
token = "hush-0123456789"
[plugins.sandbox]
default = "allow"
"""


@pytest.fixture
def collector():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            export = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["content-length"])))
            spans = [span for each in export.resource_spans for scope in each.scope_spans for span in scope.spans]
            self.send_response(200 if (self.path, self.headers["x-key"]) == ("/v1/traces", "open") else 403)
            self.end_headers()
            server.spans += spans

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.spans = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def started(home, more):
    ports = {"metrics": free_port(), "http": free_port()}
    home.configure(TABLES.format(more=more, **ports), plugins=["metrics", "http"])
    process = home.start("run", stderr=subprocess.STDOUT)
    assert any("running" in line for line in process.stdout)
    return process, *(f"http://127.0.0.1:{port}" for port in ports.values())


def test_counts_and_spans_follow_a_turn_with_a_tool_and_one_that_fails(tmp_path, collector):
    steps = [call("multiply", x=6, y=7), "It is 42.", error(400, "a secret word")]
    with FakeOpenAI(steps) as model, Home(tmp_path, model_environment(model)) as home:
        traces = f'otlp_endpoint = "http://127.0.0.1:{collector.server_port}"\notlp_headers = {{ x-key = "open" }}'
        process, metrics, http = started(home, traces)
        for _ in range(2):
            asked = {"model": "helper", "messages": [{"role": "user", "content": "a secret word"}]}
            httpx2.post(f"{http}/v1/chat/completions", json=asked, headers=BEARER, timeout=30)

        def figure(name, **labels):
            families = text_string_to_metric_families(httpx2.get(f"{metrics}/metrics", headers=BEARER).text)
            samples = (sample for family in families for sample in family.samples)
            return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

        until(lambda: figure("hubbub_turns_total", status="failed") == 1)
        assert figure("hubbub_messages_total", adapter="http", status="answered") == 1
        assert figure("hubbub_reply_seconds_count", agent="helper") == 1
        assert figure("hubbub_model_calls_total", outcome="ModelError") == 1
        assert figure("hubbub_tokens_total", kind="input") == 11 * figure("hubbub_model_calls_total", outcome="ok") > 0
        assert figure("hubbub_adapter_connected", adapter="http") == 1
        assert figure("process_resident_memory_bytes") > 0
        assert [httpx2.get(f"{metrics}/{path}").status_code for path in ("healthz", "readyz", "metrics")] == [
            200,
            200,
            401,
        ]
        assert "the collector takes traces" in home.run("doctor", "metrics").stdout
        process.terminate()
        assert process.wait(30) == 0
    well, failed = sorted(
        (s for s in collector.spans if s.name == "invoke_agent helper"), key=lambda s: s.start_time_unix_nano
    )
    assert {span.name for span in collector.spans if span.parent_span_id == well.span_id} == {
        "chat fake",
        "execute_tool multiply",
    }
    assert (well.status.code, failed.status.code) == (0, 2)
    names = {each.key for span in collector.spans for each in span.attributes if each.key.startswith("gen_ai.")}
    assert (
        {"gen_ai.usage.input_tokens", "gen_ai.tool.name"} <= names <= {str(v) for v in vars(gen_ai_attributes).values()}
    )
    assert "secret" not in str(collector.spans)


def test_it_is_not_ready_while_the_bus_is_away(tmp_path):
    with FakeOpenAI() as model, Home(tmp_path, model_environment(model)) as home, NatsServer(tmp_path / "nats") as nats:
        _, metrics, _ = started(home, f'[bus]\nurl = "{nats.url}"')
        assert httpx2.get(f"{metrics}/readyz").json() == {"ready": True}
        nats.kill()
        until(lambda: httpx2.get(f"{metrics}/readyz", timeout=30).status_code == 503)
        assert "the bus does not answer" in httpx2.get(f"{metrics}/readyz", headers=BEARER).json()["troubles"][0]
        assert httpx2.get(f"{metrics}/healthz").status_code == 200
        nats.start()
        until(lambda: httpx2.get(f"{metrics}/readyz", timeout=30).status_code == 200)


@pytest.mark.parametrize(("table", "fault"), [({}, "nothing would serve"), ({"listen": 9464}, "go together")])
def test_metrics_that_nobody_could_read_or_anybody_could_are_a_fault(table, fault):
    with pytest.raises(InputError, match=fault):
        App(document={"plugins": {"metrics": table}, "agents": {"a": {"plugins": ["metrics"]}}}, env={})
