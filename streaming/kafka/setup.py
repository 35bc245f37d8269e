"""What the scorer and its text agents must agree on, and where they learn of each other."""

import hashlib

import msgspec

from ...models.model import Model
from ...models.text.stemming import frozen
from ...schemas.errors import BrokerError
from ...schemas.settings import Settings
from ..identity import Identity
from .cluster import Topic
from .reports import Setup

FORMAT = 1  # of the records on `terms`


def describe(model: Model | None, settings: Settings, identity: Identity, posts: Topic) -> Setup:
    reading = {"format", "columns", "dates", "timezone", "keywords", "languages", "public_only"}
    return Setup(
        format=FORMAT,
        model=model.fingerprint if model else "",
        text="" if model else _digest(frozen(settings.text).model_dump()),
        identities=identity.mode,
        key=identity.check,
        input=_digest(settings.input.model_dump(include=reading)),
        posts=f"{posts.name}@{posts.id}",
    )


def check(agent: Setup, scorer: Setup) -> None:
    """Refuse a text agent whose batches the scorer could not use."""
    models = [
        f"the model {setup.model[:12]}" if setup.model else "no model" for setup in (agent, scorer)
    ]
    differences = {
        "format": "is of another release than the scorer",
        "model": f"has {models[0]}, and the scorer has {models[1]}",
        "text": "has other [text] settings than the scorer",
        "identities": f"has --identities {agent.identities}, and the scorer {scorer.identities}",
        "key": "has another pseudonym key than the scorer",
        "input": "has other [input] settings than the scorer",
        "posts": "reads another posts topic than the scorer",
    }
    for name, difference in differences.items():
        if getattr(agent, name) != getattr(scorer, name):
            raise BrokerError(
                f"This agent {difference}. Give both the same. To change it for both, start "
                "the scorer first."
            )


def _digest(value: object) -> str:
    return hashlib.blake2b(msgspec.json.encode(value, order="sorted"), digest_size=8).hexdigest()
