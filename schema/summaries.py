"""Summaries of an agent's steps, written by a model that the person has chosen."""

from typing import Annotated, Literal

from msgspec import Meta

from aura.schema.operations import Name, Operation, Reply, Request
from aura.schema.settings import Settings


class SummarySettings(Settings, frozen=True):
    section = "summaries"

    url: Annotated[
        str,
        Meta(
            pattern=r"^(https?://\S+)?$",
            description="The model's endpoint, such as http://localhost:11434/v1. Steps that you "
            "view are sent there. With none, summaries are made by rule.",
        ),
    ] = ""
    api: Annotated[
        Literal["openai", "anthropic"], Meta(description="`openai` or `anthropic`: its protocol.")
    ] = "openai"
    model: Annotated[str, Meta(description="The model's name at that endpoint.")] = ""
    key_file: Annotated[str, Meta(description="A file that holds the API key.")] = ""
    key_variable: Annotated[
        str, Meta(description="Or the daemon's environment variable that holds the key.")
    ] = "AURA_SUMMARY_KEY"
    language: Annotated[
        str, Meta(max_length=40, description="The summaries' language. Default: the browser's.")
    ] = ""
    max_chars: Annotated[int, Meta(ge=80, le=4000, description="The longest summary.")] = 600
    max_output_tokens: Annotated[
        int, Meta(ge=32, le=32_000, description="The most that the model may think and write.")
    ] = 4000
    min_input_chars: Annotated[
        int, Meta(ge=40, le=20_000, description="A shorter step keeps its summary by rule.")
    ] = 120
    max_input_chars: Annotated[
        int, Meta(ge=1000, le=60_000, description="Longer reasoning is cut in the middle.")
    ] = 24_000
    timeout_ms: Annotated[
        int, Meta(ge=1000, le=120_000, description="How long to wait for the model.")
    ] = 45_000
    cache_size: Annotated[int, Meta(ge=0, le=2000, description="Summaries kept.")] = 400

    @property
    def is_configured(self) -> bool:
        return bool(self.url and self.model)


class StepSummary(Reply):
    title: str = ""
    summary: str = ""  # Empty when the step is too short to need a model.
    model: str = ""
    cached: bool = False


class SummariseStep(Request[StepSummary]):
    """Have the configured model summarise the step that an entry begins.

    With `conversation` in place of `id`, it summarises the reasoning in progress there.
    """

    operation = Operation("summarise_step", StepSummary, caller="person", uses_network=True)

    id: Name | None = None
    conversation: Name | None = None
    language: Annotated[str, Meta(max_length=40)] = "en"


class ForwardReasoning(Request[Reply]):
    """Show a conversation's reasoning in progress on its live page. Nothing is recorded."""

    operation = Operation("reasoning_live", Reply)

    session: Name
    text: Annotated[str, Meta(max_length=60_000)]  # All of it so far, or its end.
    done: bool = False
