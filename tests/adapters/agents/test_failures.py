"""Providers' errors, in invented samples of their wording, and the advice that each gets."""

import pytest

from adapters.agents.failures import model_failure


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        ("unexpected status 401 Unauthorized: no, url: http://localhost:429/v1", "renew it"),
        ('{"error":{"code":400,"message":"API key not valid. Pass a valid one."}}', "renew it"),
        ("Your access token could not be refreshed. Please sign in again.", "renew it"),
        ("Internal error: 429 Request too large for this model's tokens per minute", "later"),
        ("API Error: 403 You have used up your quota", "later"),
        ("Your credit balance is too low", "later"),
        ("the request exceeds the available context size of 401 tokens", "too long"),
        ("Codex ran out of room in the model's context window.", "too long"),
        ("400 InvalidParameter: Range of input length should be [1, 129024]", "too long"),
        ("API Error: 500 image input is not supported", "a picture"),
        ("unknown variant `image_url`, expected `text`", "a picture"),
        ("qwen3-coder is not a multimodal model", "a picture"),
        ("Incomplete response returned, reason: max_output_tokens", "`go on`"),
        ("model 'llama9' not found", "choose another"),
        ("API Error: 529 Overloaded", "having trouble"),
        ("Connection error.", "cannot reach its model"),
        ("something new", "say `new`"),
        ('{"a":' * 2000, "say `new`"),
    ],
    ids=lambda text: text[:30],
)
def test_each_kind_of_error_has_its_next_step(error, advice):
    failure = model_failure("Codex", error)
    assert advice in str(failure.reason)
    assert failure.of_login == (advice == "renew it")
    assert len(str(failure.reason)) < 900


def test_people_get_the_providers_sentence_and_not_its_json():
    error = 'API Error: 400 {"type": "error", "error": {"message": "No such thing."}}'
    assert str(model_failure("Codex", error).reason).endswith("API Error: 400 No such thing.")
