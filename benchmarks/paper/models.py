"""A dense router and a language-model judge. They need the `benchmark` extra, and their scores are cached."""

import hashlib
import json
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any

from benchmarks.paper import CACHE
from benchmarks.paper.payloads import as_in_paper
from probeid.model.calls import Observation
from probeid.model.values import stable_json

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
JUDGE = "HuggingFaceTB/SmolLM2-135M-Instruct"
JUDGED_PROBES = 1
JUDGED_CHARACTERS = 200  # Of each answer, as in the paper.


class Models:
    def __init__(self) -> None:
        self._path = CACHE / "model-scores.json"
        self._scores: dict[str, float] = json.loads(self._path.read_text()) if self._path.exists() else {}
        self._embedding = cache(self._embed)

    def save(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.write_text(json.dumps(self._scores))

    def similarity(self, intent: str, description: str) -> float:
        def cosine() -> float:
            return float(self._embedding(intent) @ self._embedding(description))

        return self._remembered([ENCODER, intent, description], cosine)

    def sameness(self, recorded: Sequence[Observation], given: Sequence[Observation]) -> float:
        """How much likelier the judge is to say Yes than No. It sees one candidate at a time."""
        pairs = [
            f"Trusted: {_shown(a)}\nCandidate: {_shown(b)}" for a, b in zip(recorded, given, strict=True)
        ]
        prompt = "\n\n".join([*pairs, "Are the candidate's answers exactly the trusted ones? Say Yes or No."])
        return self._remembered([JUDGE, prompt], lambda: self._judge(prompt))

    def _remembered(self, question: list[str], score: Callable[[], float]) -> float:
        key = hashlib.sha256(json.dumps(question).encode()).hexdigest()[:24]
        if key not in self._scores:
            self._scores[key] = score()
        return self._scores[key]

    def _embed(self, text: str) -> Any:
        tokenizer, model = self._encoder
        tokens = tokenizer(text, truncation=True, max_length=256, return_tensors="pt")
        mean = model(**tokens).last_hidden_state[0].mean(dim=0)
        return mean / mean.norm()

    def _judge(self, prompt: str) -> float:
        tokenizer, model = self._chat
        chat = [{"role": "user", "content": prompt}]
        text = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
        logits = model(**tokenizer(text, return_tensors="pt"), logits_to_keep=1).logits[0, -1]
        yes, no = (tokenizer.encode(word)[0] for word in ("Yes", "No"))
        return float(logits[yes] - logits[no])

    @cached_property
    def _encoder(self) -> tuple[Any, Any]:
        return _load(ENCODER, "AutoModel")

    @cached_property
    def _chat(self) -> tuple[Any, Any]:
        return _load(JUDGE, "AutoModelForCausalLM")


def _load(name: str, kind: str) -> tuple[Any, Any]:
    import torch
    import transformers

    torch.set_num_threads(1)
    model = getattr(transformers, kind).from_pretrained(name, dtype=torch.float32)
    return transformers.AutoTokenizer.from_pretrained(name), model.eval().requires_grad_(False)


def _shown(answer: Observation) -> str:
    return stable_json(as_in_paper(answer).output)[:JUDGED_CHARACTERS]
