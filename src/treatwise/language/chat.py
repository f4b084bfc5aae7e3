"""One client for any OpenAI-compatible chat server. It returns a whole, valid answer or says why there is none."""

import json
import re
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from string import ascii_uppercase
from typing import Any, Literal, Self, TypeVar

from pydantic import ValidationError, create_model

from treatwise.errors import InputError, listing, suggestion
from treatwise.language.replies import Choice, Completion, Form, NoAnswer, letter_chances
from treatwise.language.server import Refused, Server
from treatwise.language.store import Store, digest
from treatwise.running.waiting import wake_on_ctrl_c

Item = TypeVar("Item")
Result = TypeVar("Result")
Filled = TypeVar("Filled", bound=Form)

MAX_LABELS = 20  # the most alternatives that OpenAI lists for a token
MAX_CONCURRENCY = 64
_TOO_LONG = re.compile(r"context[ _](size|length|window)|too (long|many tokens)|maximum model length", re.IGNORECASE)
_REFUSE_LONG_PROMPTS = ("llamacpp", "vllm")
_SHORT_PROMPT = 250  # tokens; no server cuts a prompt down to fewer


@dataclass(frozen=True)
class _Model:
    name: str
    owner: str = ""
    identity: str = ""  # changes when other weights are served under the same name


class Chat:
    """A chat model at `address`, such as http://127.0.0.1:8080/v1. `model` may be left out if it serves only one.

    With `keep`, prompts and replies are cached and logged in the user's private cache folder.
    """

    def __init__(
        self,
        address: str,
        model: str | None = None,
        *,
        timeout: float = 120,
        retries: int = 3,
        concurrency: int = 4,
        max_tokens: int = 2048,
        keep: bool = True,
    ) -> None:
        if not (timeout > 0 and retries >= 0 and max_tokens > 0 and 1 <= concurrency <= MAX_CONCURRENCY):
            raise InputError(
                f"The chat time-out and tokens must be above 0, and the concurrency from 1 to {MAX_CONCURRENCY}."
            )
        self._server, self._named = Server(address, timeout, retries), model
        self._concurrency, self._max_tokens = concurrency, max_tokens
        self._store = Store("chat") if keep else None
        self._lock, self._served = threading.Lock(), list[_Model]()
        self._unsupported: set[str] = set()
        self._whole = (
            0,
            0.0,
        )  # the tokens, and characters a token, of the longest prompt shown to have been read whole
        self.calls = 0  # prompts sent, which leaves out those that the cache answered

    @property
    def address(self) -> str:
        return self._server.address

    @property
    def model(self) -> str:
        return self._model().name

    def text(self, instructions: str, text: str) -> str:
        return self._complete(instructions, text, {}, Completion.whole_text)

    def fill(self, instructions: str, text: str, form: type[Filled], *, draw: int | None = None) -> Filled:
        """A reply in the shape of `form`. Each `draw` is asked separately, where a repeat would come from the cache."""
        return self._complete(instructions, text, _shaped(form), lambda reply: _filled(reply, form), draw)

    def choose(self, instructions: str, text: str, labels: Sequence[str], *, draw: int | None = None) -> Choice:
        """One of `labels`, and their probabilities where the server offers them."""
        if not 2 <= len(set(labels)) == len(labels) <= MAX_LABELS:
            raise InputError(f"Give from 2 to {MAX_LABELS} different answers to choose from.")
        # A letter is one token in any vocabulary, where labels may share their first.
        letters = ascii_uppercase[: len(labels)]
        allowed: Any = Literal[tuple(letters)]
        form: Any = create_model("Answer", __base__=Form, answer=(allowed, ...))
        menu = "\n".join(f"{letter}: {label}" for letter, label in zip(letters, labels, strict=True))
        instructions += f'\n\nReply in JSON as {{"answer": LETTER}}, with one of these letters.\n{menu}'

        def read(reply: Completion) -> Choice:
            chosen = _filled(reply, form).answer
            label = labels[letters.index(chosen)]
            try:
                return Choice(label, dict(zip(labels, letter_chances(reply.tokens, chosen, letters), strict=True)))
            except NoAnswer as why:
                return Choice(label, None, str(why))

        return self._complete(
            instructions, text, _shaped(form) | {"logprobs": True, "top_logprobs": MAX_LABELS}, read, draw
        )

    def each(
        self,
        ask: Callable[[Item], Result],
        items: Iterable[Item],
        progress: Callable[[int, int], None] | None = None,
    ) -> list[Result | NoAnswer]:
        """`ask` of every item, several at once and in order. A fault of the server, not of one prompt, stops them."""

        def attempt(item: Item) -> Result | NoAnswer:
            try:
                return ask(item)
            except NoAnswer as why:
                return why

        every, results = list(items), []
        wake_on_ctrl_c()
        pool = ThreadPoolExecutor(self._concurrency)
        try:
            for result in pool.map(attempt, every):
                results.append(result)
                if progress:
                    progress(len(results), len(every))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return results

    def close(self) -> None:
        self._server.close()
        if self._store:
            self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _model(self) -> _Model:
        with self._lock:
            if not self._served:
                self._served.append(_chosen_model(self._server, self._named))
            return self._served[0]

    def _complete(
        self,
        instructions: str,
        text: str,
        options: dict[str, Any],
        read: Callable[[Completion], Result],
        draw: int | None = None,
    ) -> Result:
        model = self._model()
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": text}]
        body = {"model": model.name, "messages": messages, "temperature": 0, "max_tokens": self._max_tokens, **options}
        if model.owner == "llamacpp":
            # A reused prefix is computed in other batches, which moves the probabilities. OpenAI refuses this key.
            body["cache_prompt"] = False
        key = digest(json.dumps([self.address, model.identity, body, draw]))
        if self._store and (kept := self._store.get([key])):
            return read(Completion.model_validate_json(kept[key]))
        with self._lock:
            self.calls += 1
        entry = {"time": datetime.now(UTC).isoformat(timespec="seconds"), "address": self.address, "model": model.name}
        try:
            reply = self._send(body)
            entry["reply"] = reply.choices[0].message.content or ""
            if model.owner not in _REFUSE_LONG_PROMPTS:
                self._check_read_whole(body, reply.prompt_tokens)
            result = read(reply)
        except InputError as fault:
            entry["fault"] = str(fault)
            raise
        finally:
            if self._store:
                self._store.log(json.dumps({**entry, "messages": messages}))
        if self._store:
            self._store.put({key: reply.model_dump_json().encode()})
        return result

    def _send(self, body: dict[str, Any]) -> Completion:
        while True:
            sent = {key: value for key, value in body.items() if key.removeprefix("top_") not in self._unsupported}
            if "max_tokens" not in sent:
                sent["max_completion_tokens"] = body["max_tokens"]
            try:
                return Completion.model_validate(self._server.request("/chat/completions", sent))
            except ValidationError:
                raise InputError(f"{self.address}: the reply is not a chat completion. Check the address.") from None
            except Refused as refusal:
                if refusal.status == 413 or _TOO_LONG.search(refusal.reason):
                    raise NoAnswer(
                        "the prompt does not fit the model's context. Give the server a larger one."
                    ) from None
                # Hosted reasoning models take no temperature or log-probabilities, and name the limit otherwise.
                named = {
                    key for key in ("max_tokens", "temperature", "logprobs") if key in sent and key in refusal.reason
                }
                if refusal.status != 400 or not named or "support" not in refusal.reason.lower():
                    raise
                self._unsupported |= named

    def _check_read_whole(self, body: dict[str, Any], tokens: int | None) -> None:
        """Ollama silently cuts a long prompt to its context or to half of it. Then a longer one counts the same."""
        if tokens is None or tokens < _SHORT_PROMPT:
            return
        system, user = body["messages"]
        density = (len(system["content"]) + len(user["content"])) / tokens
        if tokens <= self._whole[0] and density <= 1.25 * self._whole[1]:
            return
        longer = [system, {**user, "content": user["content"] + " 1 2 3 4"}]
        try:
            counted = self._send({**body, "messages": longer, "max_tokens": 16}).prompt_tokens
        except NoAnswer:
            counted = None  # a server that refuses what is too long did not cut the first
        if counted == tokens:
            raise NoAnswer(f"the server cut the prompt to {tokens:,} tokens. Give it a larger context.")
        self._whole = max(self._whole, (tokens, density))


def _chosen_model(server: Server, named: str | None) -> _Model:
    try:
        listed = server.request("/models").get("data")
    except Refused as refusal:
        if not named or refusal.status == 401:
            raise
        return _Model(named)  # a gateway may serve completions alone
    served = (
        {str(entry.get("id")): entry for entry in listed if isinstance(entry, dict)} if isinstance(listed, list) else {}
    )
    if not named and len(served) != 1:
        raise InputError(f"{server.address}: name a model with --chat-model. It serves {listing(served) or 'none'}.")
    name = named or next(iter(served))
    entry = served.get(name) or served.get(f"{name}:latest") or {}
    if not entry and any(other.get("owned_by") == "llamacpp" for other in served.values()):
        # llama.cpp would answer with its own model under any name, and the record would be false.
        raise InputError(f"{server.address}: it does not serve '{name}'. {suggestion(name, served)}")
    owner = str(entry.get("owned_by", ""))
    # Those two give the present time as `created`.
    facts = ("root", "meta") if owner in _REFUSE_LONG_PROMPTS else ("created",)
    return _Model(name, owner, json.dumps([entry.get(fact) for fact in facts]))


def _shaped(form: type[Form]) -> dict[str, Any]:
    schema = {"name": "reply", "strict": True, "schema": form.model_json_schema()}
    return {"response_format": {"type": "json_schema", "json_schema": schema}}


def _filled(reply: Completion, form: type[Filled]) -> Filled:
    try:
        return form.model_validate_json(reply.whole_text())
    except ValidationError:
        raise NoAnswer("the reply does not follow the schema. Use a server with structured output.") from None
