import json

import pytest
from fake_openai import FakeOpenAI, error

from hubbub.kernel import App
from hubbub.schemas import Model, ModelError, ModelMessage, ModelRequest, ModelUnavailable

HI = ModelRequest(messages=(ModelMessage(role="user", content="hi"),))
REFUSED, LIMITED = (401, "invalid api key k2"), (429, "slow down")


async def keys_used(tmp_path, refusals, calls):
    """Ask so many times, of a server that gives these keys these refusals."""
    used = []

    def answer(request):
        used.append(key := request.headers["authorization"].removeprefix("Bearer "))
        return error(*refusals[key]) if key in refusals else "Hello."

    with FakeOpenAI() as server:
        server.script(*[answer] * 20)
        table = {"use": "openai", "base_url": server.url, "model": "fake", "api_key": ["k1", "k2", "k3"], "retries": 0}
        settings = "\n".join(f"{key} = {json.dumps(value)}" for key, value in table.items())
        (tmp_path / "plugins.toml").write_text(f'[plugins.llm]\n{settings}\n[agents.a]\nplugins = ["llm"]')
        app = App(tmp_path / "plugins.toml", env={})
        async with app.running(Model):
            for _ in range(calls):
                await (await app.get(Model)).complete(HI)
    return used


async def test_keys_take_turns(tmp_path):
    assert await keys_used(tmp_path, {}, 4) == ["k1", "k2", "k3", "k1"]


@pytest.mark.parametrize("refusal", [REFUSED, LIMITED, (429, "insufficient_quota")])
async def test_a_key_that_fails_rests_and_the_call_goes_on(tmp_path, refusal):
    assert await keys_used(tmp_path, {"k2": refusal}, 5) == ["k1", "k2", "k3", "k1", "k3", "k1"]


async def test_with_all_refused_the_call_fails_and_shows_no_key(tmp_path):
    with pytest.raises(ModelError, match="refused the key") as caught:
        await keys_used(tmp_path, dict.fromkeys(["k1", "k2", "k3"], REFUSED), 1)
    assert "k2" not in str(caught.value)


async def test_with_one_only_limited_the_call_is_worth_waiting_for(tmp_path):
    with pytest.raises(ModelUnavailable):
        await keys_used(tmp_path, {"k1": LIMITED, "k2": REFUSED, "k3": REFUSED}, 1)
