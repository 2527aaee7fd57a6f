"""For each chat protocol: how its official client asks, and how an upstream answers."""

import json

import anthropic
import openai

ANSWER = ["It is ", "brown."]
TOOL_SCHEMA = {"type": "object", "properties": {}}


def named_events(events):
    return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in events]


class Chat:
    path = "/v1/chat/completions"
    history = "messages"
    error = openai.APIError
    stateless = {}
    tools = {"tools": [{"type": "function", "function": {"name": "snapshot", "parameters": TOOL_SCHEMA}}]}
    forced = [
        {"response_format": {"type": "json_object"}},
        tools | {"tool_choice": "required"},
        tools | {"tool_choice": {"type": "function", "function": {"name": "snapshot"}}},
        {"functions": [{"name": "snapshot"}], "function_call": {"name": "snapshot"}},
        {"modalities": ["text", "audio"]},
        {"structured_outputs": {"choice": ["red", "blue"]}},
        {"guided_json": {"type": "object"}},
        {"json_schema": {"type": "object"}},
        {"grammar": 'root ::= "red"'},
        {"nvext": {"guided_choice": ["red"]}},
    ]
    unforced = [
        {"response_format": {"type": "text"}, "modalities": ["text"], "grammar": ""},
        tools | {"tool_choice": {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": []}}},
    ]
    call = {"id": "call_1", "type": "function", "function": {"name": "snapshot", "arguments": "{}"}}

    def text(self, text):
        return {"type": "text", "text": text}

    def image(self, url):
        return {"type": "image_url", "image_url": {"url": url}}

    def unseen_image(self):
        return self.image("http://127.0.0.1:1/dog.jpg")

    def user(self, text, *urls):
        return {"role": "user", "content": [*map(self.image, urls), *([self.text(text)] if text else [])]}

    def tool_loop(self, url=None):
        """A tool message holds no photo, so one follows as the user's."""
        result = {"role": "tool", "tool_call_id": "call_1", "content": "Done"}
        return [{"role": "assistant", "tool_calls": [self.call]}, result, *([self.user("", url)] if url else [])]

    def body(self, messages, **options):
        return {"model": "m", self.history: list(messages), **self.stateless, **options}

    def ask(self, url, messages, stream, key="client-key", headers=None, **options):
        """Gives the text as the client puts it together, and the headers."""
        client = openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0, default_headers=headers)
        if not stream:
            raw = client.chat.completions.with_raw_response.create(model="m", messages=messages, extra_body=options)
            return raw.parse().choices[0].message.content or "", raw.headers
        with client.chat.completions.stream(model="m", messages=messages, extra_body=options) as events:
            return events.get_final_completion().choices[0].message.content or "", events._response.headers

    def reply(self, calls=False):
        message = {"role": "assistant", "content": None if calls else "".join(ANSWER)}
        choice = {"index": 0, "message": message | ({"tool_calls": [self.call]} if calls else {})}
        choice["finish_reason"] = "tool_calls" if calls else "stop"
        return {"id": "c", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice]}

    def events(self, calls=False):
        deltas = [{"role": "assistant", "content": ""}, {"reasoning_content": "Hm."}]
        if calls:
            deltas += [{"content": "\n"}, {"tool_calls": [{"index": 0} | self.call]}]
        else:
            deltas += [{"content": piece} for piece in ANSWER]
        choices = [{"delta": delta} for delta in deltas] + [{"delta": {}, "finish_reason": "stop"}]
        heading = {"id": "c", "object": "chat.completion.chunk", "created": 0, "model": "m"}
        chunks = [json.dumps(heading | {"choices": [{"index": 0} | choice]}) for choice in choices]
        return [f"data: {data}\r\n\r\n".encode() for data in (*chunks, "[DONE]")]


class Responses(Chat):
    path = "/v1/responses"
    history = "input"
    stateless = {"store": False}
    tools = {"tools": [{"type": "function", "name": "snapshot", "parameters": TOOL_SCHEMA}]}
    forced = [{"text": {"format": {"type": "json_object"}}}, tools | {"tool_choice": "required"}]
    unforced = [{"text": {"format": {"type": "text"}, "verbosity": "low"}}, tools | {"tool_choice": "auto"}]
    call = {"id": "fc_1", "type": "function_call", "call_id": "call_1", "name": "snapshot", "arguments": "{}"}
    reasoning = {"id": "rs_1", "type": "reasoning", "summary": [], "encrypted_content": "sealed"}

    def text(self, text):
        return {"type": "input_text", "text": text}

    def image(self, url):
        return {"type": "input_image", "image_url": url}

    def unseen_image(self):
        return {"type": "input_image", "file_id": "file_1"}

    def tool_loop(self, url=None):
        output = [self.image(url)] if url else "Done"
        return [self.reasoning, self.call, {"type": "function_call_output", "call_id": "call_1", "output": output}]

    def ask(self, url, messages, stream, key="client-key", headers=None, **options):
        client = openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0, default_headers=headers)
        options = self.stateless | options
        if not stream:
            raw = client.responses.with_raw_response.create(model="m", input=messages, extra_body=options)
            return raw.parse().output_text, raw.headers
        with client.responses.stream(model="m", input=messages, extra_body=options) as events:
            received = {event.type.removeprefix("response."): event for event in events}
            text = events.get_final_response().output_text
        if text:  # every event that repeats the text agrees with the deltas
            assert received["output_text.delta"].snapshot == received["output_text.done"].text == text
            assert received["content_part.done"].part.text == received["output_item.done"].item.content[0].text == text
        return text, events._response.headers

    def reply(self, calls=False):
        cited = {"type": "url_citation", "start_index": 6, "end_index": 11, "title": "t", "url": "u"}
        part = {"type": "output_text", "text": "".join(ANSWER), "annotations": [cited]}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "status": "completed", "content": [part]}
        output = [self.reasoning, self.call if calls else message]
        return {"id": "resp_1", "object": "response", "model": "m", "status": "completed", "output": output}

    def events(self, calls=False):
        response = self.reply(calls)
        item = response["output"][1]
        steps = [("created", {"response": response | {"output": [], "status": "in_progress"}})]
        steps += [(f"output_item.{step}", {"output_index": 0, "item": self.reasoning}) for step in ("added", "done")]
        steps += [("output_item.added", {"output_index": 1, "item": item if calls else item | {"content": []}})]
        if not calls:
            (part,) = item["content"]
            place = {"item_id": "msg_1", "output_index": 1, "content_index": 0, "logprobs": []}
            steps += [("content_part.added", place | {"part": part | {"text": "", "annotations": []}})]
            steps += [("output_text.delta", place | {"delta": piece}) for piece in ANSWER]
            steps += [("output_text.done", place | {"text": part["text"]})]
            steps += [("content_part.done", place | {"part": part})]
        steps += [("output_item.done", {"output_index": 1, "item": item}), ("completed", {"response": response})]
        return named_events(
            {"type": f"response.{kind}", "sequence_number": n, **fields} for n, (kind, fields) in enumerate(steps)
        )


class Messages(Chat):
    path = "/v1/messages"
    error = anthropic.APIError
    tools = {"tools": [{"name": "snapshot", "input_schema": TOOL_SCHEMA}]}
    forced = [
        {"output_config": {"format": {"type": "json_schema", "schema": TOOL_SCHEMA}}},
        tools | {"tool_choice": {"type": "any"}},
        tools | {"tool_choice": {"type": "tool", "name": "snapshot"}},
    ]
    unforced = [{"output_config": {"effort": "low"}}, tools | {"tool_choice": {"type": "auto"}}]
    call = {"type": "tool_use", "id": "toolu_1", "name": "snapshot", "input": {}}
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "signed"}

    def image(self, url):
        source = {"type": "base64", "media_type": "image/png", "data": url.partition(",")[2]}
        return {"type": "image", "source": source, "cache_control": {"type": "ephemeral"}}

    def unseen_image(self):
        return {"type": "image", "source": {"type": "file", "file_id": "file_1"}}

    def tool_loop(self, url=None):
        result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": [self.image(url)] if url else "Done"}
        return [{"role": "assistant", "content": [self.thinking, self.call]}, {"role": "user", "content": [result]}]

    def ask(self, url, messages, stream, key="client-key", headers=None, **options):
        client = anthropic.Anthropic(base_url=url, api_key=key, max_retries=0, default_headers=headers)
        request = {"model": "m", "max_tokens": 99, "messages": messages, "extra_body": options}
        if stream:
            with client.messages.stream(**request) as events:
                message, headers = events.get_final_message(), events.response.headers
        else:
            raw = client.messages.with_raw_response.create(**request)
            message, headers = raw.parse(), raw.headers
        assert all(block.model_dump() == self.thinking for block in message.content if block.type == "thinking")
        return "".join(block.text for block in message.content if block.type == "text"), headers

    def reply(self, calls=False):
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": "m",
            "content": [self.thinking, self.call if calls else self.text("".join(ANSWER))],
            "stop_reason": "tool_use" if calls else "end_turn",
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }

    def events(self, calls=False):
        message = self.reply(calls)
        deltas = [] if calls else [{"type": "text_delta", "text": piece} for piece in ANSWER]
        return named_events(
            [
                {"type": "message_start", "message": message | {"content": [], "stop_reason": None}},
                {"type": "content_block_start", "index": 0, "content_block": self.thinking},
                {"type": "content_block_stop", "index": 0},
                {"type": "ping"},
                {"type": "content_block_start", "index": 1, "content_block": self.call if calls else self.text("")},
                *({"type": "content_block_delta", "index": 1, "delta": delta} for delta in deltas),
                {"type": "content_block_stop", "index": 1},
                {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]},
                {"type": "message_stop"},
            ]
        )


CHAT, RESPONSES, MESSAGES = PROTOCOLS = Chat(), Responses(), Messages()


def upstream_reply(path, request, calls=False):
    """The content type and the parts of the body."""
    protocol = next(protocol for protocol in PROTOCOLS if path.startswith(protocol.path))
    if request.get("stream"):
        return "text/event-stream", protocol.events(calls)
    return "application/json", [json.dumps(protocol.reply(calls)).encode()]
