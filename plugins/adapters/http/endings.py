"""How a turn's end is told to an OpenAI client: as a finish reason, or as an error."""

from hubbub.plugins.adapters.http.shapes import FinishReason
from hubbub.plugins.common.wire import Refusal
from hubbub.schemas import Fate, Outcome

NO_RETRY = {"X-Should-Retry": "false"}  # OpenAI's clients would ask again by themselves, and tools would run twice

_ERRORS = {
    "request_too_long": (400, "context_length_exceeded", "That is more than the agent's model can take in."),
    "spending_cap": (429, "insufficient_quota", "A spending cap has been reached."),
    "blocked": (403, "blocked", "An owner has blocked this user."),
    "denied: blocked": (403, "blocked", "An owner has blocked this user."),
    "model_unavailable": (503, "model_unavailable", "The agent's model is down or busy. Try again later."),
    "model_error": (502, "model_error", "The agent's model failed. The server's log has the cause."),
    "malformed_output": (502, "malformed_output", "The agent's model gave no answer that fits `response_format`."),
}


def finish_reason(fate: Fate | None, outcome: Outcome | None) -> FinishReason:
    """Raises `Refusal` if there is no answer to give. An error's own text is for the operator alone."""
    reason = outcome.reason if outcome else fate.reason if fate else ""
    if known := _ERRORS.get(reason):
        raise Refusal(*known, headers=NO_RETRY)
    if reason.startswith("denied"):
        return "content_filter"
    if outcome and outcome.status == "FAILED" and outcome.text:  # it says how far it got
        return "length"
    if (outcome and outcome.status == "FAILED") or (fate and fate.status == "failed"):
        if "max_text_bytes" in reason:
            raise Refusal(413, "too_large", f"The message was refused: {reason}.", "messages")
        if "output_schema" in reason:
            raise Refusal(400, "invalid_value", f"The message was refused: {reason}.", "response_format")
        raise Refusal(500, reason, f"The agent gave no answer ({reason}). Its log has the cause.", headers=NO_RETRY)
    return "length" if reason == "length" else "stop"
