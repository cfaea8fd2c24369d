"""The part of a manifest that is known before any input is read."""

import pipeline
from pipeline.config.options import Settings
from pipeline.config.tokenizer import describe
from pipeline.format.manifest import FORMAT_VERSION, Header
from pipeline.format.workspace import FORMAT
from pipeline.planning.code_version import code_version
from transforms.encoders.loading import Tokenizer
from transforms.layouts import LAYOUTS
from transforms.prepare import preparer_for
from transforms.recipe import Recipe


def make_header(recipe: Recipe, settings: Settings, tokenizer: Tokenizer, request: str) -> Header:
    """Raises `ConfigError` if the tokenizer cannot serve the recipe."""
    preparer = preparer_for(recipe, tokenizer)
    layout = LAYOUTS[recipe.layout]
    notes = [tokenizer.note] if tokenizer.note else []
    notes += layout.notes(preparer.encoder)
    return Header(
        format=FORMAT,
        format_version=FORMAT_VERSION,
        tercet_version=pipeline.__version__,
        code=code_version(),
        request=request,
        recipe=recipe.to_dict() | settings.shaping(),
        tokenizer=describe(tokenizer, preparer.encoder),
        segments={name: list(layout.segments[name]) for name in recipe.formats},
        notes=notes,
    )
