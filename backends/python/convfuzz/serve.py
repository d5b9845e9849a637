"""Answers the requests of the worker protocol with a `Backend`."""

from __future__ import annotations

import dataclasses
import io
import traceback
from typing import Any

import numpy as np

from convfuzz.backend import Backend, Operator, Options, Path, Refusal, WholeModel
from convfuzz.frames import PROTOCOL, Channel, Json
from convfuzz.limits import VOCABULARY
from convfuzz.problem import Expected, Problem
from convfuzz.tensor import STORED, Tensor


def serve(backend: Backend, channel: Channel | None = None) -> None:
    """Serves `backend` until the input ends, by default on standard input and output."""
    channel = channel or Channel.take_standard_streams()
    session = _Session(backend, channel)
    handlers = {
        "describe": session.describe,
        "ping": session.ping,
        "prepare": session.prepare,
        "run": session.run,
        "export": session.export,
        "model": session.model,
        "store": _store,
        "fetch": _fetch,
    }
    while frame := channel.receive():
        request, payload = frame
        handler = handlers.get(request.get("request", ""))
        reply_payload = bytearray()
        reply = handler(request, payload, reply_payload) if handler else {}
        channel.send(reply, bytes(reply_payload))


def _store(request: Json, payload: bytes, _reply: bytearray) -> Json:
    if request["at"] == 0:
        STORED[request["tensor"]] = np.empty(request["size"], np.uint8)
    piece = np.frombuffer(payload, np.uint8)
    STORED[request["tensor"]][request["at"] :][: len(piece)] = piece
    return {}


def _fetch(request: Json, _payload: bytes, reply: bytearray) -> Json:
    reply += STORED[request["tensor"]][request["at"] :][: request["size"]].data
    return {}


def parse_options(text: str) -> Options:
    return {
        key: value for key, _, value in (pair.partition("=") for pair in text.split(",")) if key
    }


def _plain(value: Any) -> Any:
    """A dataclass as JSON, without the fields that are None."""
    if not dataclasses.is_dataclass(value) or isinstance(value, type):
        return value
    return dataclasses.asdict(value, dict_factory=lambda f: {k: v for k, v in f if v is not None})


def _answer(**fields: Any) -> Json:
    return {key: _plain(value) for key, value in fields.items() if value is not None}


def _accepted(operator: Operator) -> Json:
    return _answer(
        status="ok",
        path=operator.path,
        delegated=operator.delegated,
        numerics=operator.numerics,
        quantization=operator.quantization,
    )


def _refused(error: Exception) -> Json:
    if isinstance(error, Refusal):
        return _answer(status=error.status, reason=error.reason, stage=error.stage, path=error.path)
    traceback.print_exception(type(error), error, error.__traceback__)
    return _answer(status="harness_error", reason=f"{type(error).__name__}: {error}")


class _Session:
    def __init__(self, backend: Backend, channel: Channel) -> None:
        self._backend = backend
        self._channel = channel
        self._operators: dict[int, Operator] = {}

    def describe(self, request: Json, _payload: bytes, _reply: bytearray) -> Json:
        description = self._backend.describe(parse_options(request.get("options", "")))
        return {"protocol": PROTOCOL, **_plain(description)}

    def ping(self, request: Json, _payload: bytes, _reply: bytearray) -> Json:
        VOCABULARY.update(request.get("traits", ()))
        return {}

    def prepare(self, request: Json, payload: bytes, _reply: bytearray) -> Json:
        self._operators = {}
        variant = parse_options(request.get("variant", ""))
        problems = [Problem.decode(problem, payload) for problem in request["cases"]]
        try:
            self._operators = self._backend.prepare_batch(problems, variant, self._note)
        except Exception:
            traceback.print_exc()  # Preparing each alone will pin it on the right problem.
        answers = []
        for index, problem in enumerate(problems):
            try:
                if index not in self._operators:
                    self._operators[index] = self._backend.prepare(problem, variant, self._note)
                answers.append(_accepted(self._operators[index]))
            except Exception as error:
                answers.append(_refused(error))
        return {"cases": answers}

    def run(self, request: Json, _payload: bytes, reply: bytearray) -> Json:
        operator = self._operators.pop(request["case"], None)
        if operator is None:
            return _answer(status="harness_error", reason="the case was not prepared")
        runs = []
        try:
            for index in request["inputs"]:
                tensors = [
                    t if isinstance(t, Tensor) else Tensor.of(t) for t in operator.run(index)
                ]
                outputs = [tensor.encode(reply, request.get("keep", False)) for tensor in tensors]
                runs.append(_answer(outputs=outputs, path=operator.path))
        except Exception as error:
            return {**_accepted(operator), **_refused(error), "runs": runs}
        return {**_accepted(operator), "runs": runs}

    def export(self, request: Json, payload: bytes, reply: bytearray) -> Json:
        problem = Problem.decode(request["case"], payload)
        expected = [[Expected.decode(e, payload) for e in run] for run in request["expected"]]
        try:
            reproducer = self._backend.export(
                problem, parse_options(request.get("variant", "")), expected
            )
        except Refusal:
            return {}
        if reproducer is None:
            return {}
        files = []
        for name, content in reproducer.files.items():
            files.append({"name": name, "offset": len(reply), "size": len(content)})
            reply += content
        return {"files": files, "command": reproducer.command, "notes": reproducer.notes}

    def model(self, request: Json, payload: bytes, reply: bytearray) -> Json:
        size = request["model_size"]
        feeds = dict(zip(request["inputs"], np.load(io.BytesIO(payload[size:])).values()))
        model = WholeModel(payload[:size], feeds, request["outputs"])
        try:
            run = self._backend.run_model(model, parse_options(request["variant"]))
        except Exception as error:
            return _refused(error)
        arrays = map(np.asarray, run.outputs)
        np.savez(
            archive := io.BytesIO(), *(a.astype(str) if a.dtype == object else a for a in arrays)
        )
        reply += archive.getbuffer()
        return _answer(status="ok", implementations=list(run.implementations))

    def _note(self, stage: str, path: Path) -> None:
        self._channel.send({"note": _answer(stage=stage, path=path)})
