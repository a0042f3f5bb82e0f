"""A scripted model on loopback, which speaks Anthropic's Messages and OpenAI's Responses."""

import itertools
import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Step:
    """One reply: a call of `tool` or else the text, perhaps after some reasoning."""

    tool: str = ""
    arguments: dict = field(default_factory=dict)
    namespace: str | None = None
    text: str = "Done."
    reasoning: str = ""
    tokens_in: int = 100


def _messages(step, id):
    usage = {"input_tokens": step.tokens_in, "output_tokens": 1}
    start = {"id": f"msg_{id}", "type": "message", "role": "assistant", "model": "scripted"}
    yield "message_start", {"message": {**start, "content": [], "usage": usage}}
    blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": step.text})]
    if step.tool:
        call = {"type": "tool_use", "id": f"toolu_{id}", "name": step.tool, "input": {}}
        blocks = [(call, {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)})]
    if step.reasoning:
        delta = {"type": "thinking_delta", "thinking": step.reasoning}
        blocks.insert(0, ({"type": "thinking", "thinking": ""}, delta))
    for index, (block, delta) in enumerate(blocks):
        yield "content_block_start", {"index": index, "content_block": block}
        yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    stop = {"stop_reason": "tool_use" if step.tool else "end_turn"}
    yield "message_delta", {"delta": stop, "usage": {"output_tokens": 9}}
    yield "message_stop", {}


def _responses(step, id):
    content = [{"type": "output_text", "text": step.text}]
    item = {"type": "message", "role": "assistant", "content": content}
    if step.tool:
        item = {"type": "function_call", "call_id": f"call_{id}", "name": step.tool}
        item |= {"arguments": json.dumps(step.arguments), "namespace": step.namespace}
    usage = {"input_tokens": step.tokens_in, "output_tokens": 9, "total_tokens": step.tokens_in + 9}
    yield "response.created", {"response": {"id": f"resp_{id}"}}
    yield "response.output_item.done", {"output_index": 0, "item": {**item, "id": f"item_{id}"}}
    yield "response.completed", {"response": {"id": f"resp_{id}", "usage": usage}}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        path = self.path.partition("?")[0]
        if not (speak := {"/v1/messages": _messages, "/v1/responses": _responses}.get(path)):
            self.send_error(404)
            return
        step, id = self.server.next_step(json.loads(body))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for kind, fields in speak(step, id):
            self.wfile.write(
                f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()
            )
            if step.reasoning and kind == "content_block_delta":
                self.server.may_go_on.wait(30)

    def log_message(self, *arguments):
        pass


class Model(ThreadingHTTPServer):
    """Plays `script` in order. After reasoning, it pauses while `may_go_on` is clear."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = []
        self.requests = []
        self.may_go_on = threading.Event()
        self.may_go_on.set()
        self._ids = itertools.count(time.time_ns())
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def next_step(self, request):
        self.requests.append(json.dumps(request, ensure_ascii=False))
        return self.script.pop(0) if self.script else Step(), next(self._ids)

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()
