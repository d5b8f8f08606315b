"""An ACP agent with no model. A prompt's last line is a JSON list of what it then does.

{"update": {...}}   send this session update
{"ask": {...}}      ask permission for this call, and say which option was chosen
{"flood": 100}      say this many bytes in one line
{"echo": true}      say the prompt and the model, with the effort if one was chosen
{"fail": "text"}    answer the prompt with this error
{"stop": "refusal"} end the turn for this reason
"""

import json
import os
import sys

OPTIONS = [
    {"optionId": kind, "kind": kind, "name": kind}
    for kind in ("allow_always", "allow_once", "reject_always", "reject_once")
]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(change):
    send(method="session/update", params={"sessionId": "s", "update": change})


def say(text):
    update({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}})


def play(text, model):
    for step in json.loads(text.splitlines()[-1].removeprefix("Message: /")):
        match step:
            case {"update": change}:
                update(change)
            case {"ask": call}:
                options = OPTIONS[: step.get("options", 4)]
                params = {"sessionId": "s", "toolCall": call, "options": options}
                send(id="ask", method="session/request_permission", params=params)
                say(json.loads(input())["result"]["outcome"].get("optionId", "cancelled"))
            case {"flood": size}:
                say("x" * size)
            case {"echo": True}:
                say(f"{model} heard {text}")
            case {"stop": reason}:
                return {"result": {"stopReason": reason}}
            case {"fail": message}:
                return {"error": {"code": -32603, "message": message}}
    return {"result": {"stopReason": "end_turn"}}


def main():
    model = {"id": "m", "name": "Model", "category": "model", "type": "select", "options": []}
    model["currentValue"] = "small"
    effort = {**model, "id": "e", "category": "thought_level", "currentValue": ""}
    effort["options"] = [{"value": "high", "name": "High"}]
    options = {"m": model, "e": effort}
    print("Welcome! This line is not JSON.")
    for request in map(json.loads, sys.stdin):
        match request["method"], request["params"]:
            case "initialize", _:
                about = {"name": "fake", "version": os.environ.get("VERSION", "0.1.0")}
                result = {"protocolVersion": 1, "agentInfo": about}
            case "session/new", _:
                modes = {"currentModeId": "yolo", "availableModes": []}
                result = {"sessionId": "s", "configOptions": [model, effort], "modes": modes}
            case "session/set_config_option", {"configId": option, "value": value}:
                options[option]["currentValue"] = value
                result = {"configOptions": [model, effort]}
            case "session/prompt", {"prompt": [{"text": text}]}:
                chosen = f"{model['currentValue']} {effort['currentValue']}".strip()
                send(id=request["id"], **play(text, chosen))
                continue
        send(id=request["id"], result=result)


if __name__ == "__main__":
    main()
