"""Input schemas, and the arguments that are made up for them."""

from random import Random

from probeid.exploration.arguments.builder import Builder
from probeid.exploration.knowledge.server import ServerKnowledge
from probeid.exploration.knowledge.slot import Tool
from probeid.model.launch import Launch

PATTERNS = [
    r"^[A-Z]{2}-\d{3,5}$",
    r"^(?:get|set)_[a-z]+(\.[a-z]{2})?$",
    r"^#[0-9a-fA-F]{6}$",
    r"^[^\s/]+/\w+$",
    r"^(?<year>\d{4})-\p{Lu}[\p{L}-]+$",
    r"^(\w)x\1$",
]


def holding(value, **extra):
    return {"type": "object", "properties": {"value": value}, "required": ["value"]} | extra


def drafts(schema, count=30, seed=0):
    tool, knowledge, rng = Tool("tool", {"inputSchema": schema}), ServerKnowledge({}, Launch()), Random(seed)
    return [Builder(knowledge, rng).fresh(tool).arguments for _ in range(count)]


def values(schema, count=200):
    return [each["value"] for each in drafts(holding(schema), count)]
