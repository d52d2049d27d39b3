"""Settings, the offset, the webhook, and what the status says."""

import itertools

import httpx2
import pydantic
import pytest
from fake_telegram import TOKEN, flood
from ports import free_port

from hubbub.contrib.testing.adapters import eventually
from hubbub.plugins.adapters.telegram.config import Config


async def trouble(rig, words):
    await eventually(
        lambda: any(not s.connected and words in s.detail for s in rig.statuses), f"a status with {words!r}"
    )
    assert TOKEN not in repr(rig.statuses)


def hooked(platform, *, reachable=True):
    port = free_port()
    url = f"http://127.0.0.1:{port}/telegram" if reachable else f"{platform.fake.url}/elsewhere"
    platform.settings = f'listen = {port}\nwebhook_url = "{url}"\npoll_seconds = 1'
    return url


async def as_a_rival(telegram, method, **params):
    async with httpx2.AsyncClient(trust_env=False) as client:
        await client.post(f"{telegram.url}/bot{TOKEN}/{method}", json=params)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"token": f"bot{TOKEN}"}, "@BotFather"),
        ({"listen": 8443}, "both `webhook_url` and `listen`"),
        ({"webhook_url": "example.org", "listen": 8443}, "starts with https://"),
        ({"groups": [1001234]}, "negative number"),
        ({"users": ["@alice"]}, "can change hands"),
        ({"users": []}, "lets nobody in"),
    ],
)
def test_a_bad_setting_is_explained(settings, complaint):
    with pytest.raises(pydantic.ValidationError, match=complaint):
        Config(**{"token": f" {TOKEN}\n"} | settings)


@pytest.mark.parametrize("webhook", [False, True])
async def test_telegram_keeps_an_update_until_our_commit(rig, platform, telegram, webhook):
    if webhook:
        hooked(platform)
    async with rig.running():
        rig.refusing = True
        telegram.say("precious")
        await eventually(lambda: rig.refused > 2)
        assert len(telegram.pending) == 1
        rig.refusing = False
        await eventually(lambda: not telegram.pending)
    assert rig.texts == ["precious"]


async def test_update_ids_may_start_lower_after_an_idle_time(rig, platform, telegram):
    platform.settings = "poll_seconds = 1"
    async with rig.running():
        telegram.say("before")
        await rig.heard("before")
        await eventually(lambda: not telegram.pending and "offset" not in telegram.called("getUpdates")[-1].params)
        telegram.update_ids = itertools.count(7)
        telegram.drop()
        telegram.say("after")
        await rig.heard("after")


async def test_a_silent_poll_is_given_up(rig, platform, telegram):
    platform.settings = "timeout_seconds = 0.5\npoll_seconds = 1"
    telegram.fail("getUpdates", None, "hang")
    async with rig.running():
        await trouble(rig, "Check the network")
        telegram.say("hello")
        await rig.heard("hello")


async def test_a_poll_waits_as_long_as_it_is_told(rig, telegram):
    telegram.fail("getUpdates", flood(1))
    async with rig.running():
        first, second, *_ = telegram.called("getUpdates")
    assert second.time - first.time >= 0.99


async def test_a_wrong_token_is_named_and_replies_wait(rig, telegram):
    telegram.token = "7000:issued-since"
    async with rig.running(connected=False):
        await trouble(rig, "refused the token")
        assert (await rig.send("hello")).status == "retry"


async def test_privacy_mode_is_named_with_its_remedy(rig, telegram):
    telegram.privacy = True
    async with rig.running():
        assert "/setprivacy" in rig.statuses[-1].detail
        telegram.say("unheard")
        telegram.say("/help@helper_bot")
        await rig.heard("/help")


async def test_a_second_poller_is_named_and_outlasted(rig, telegram):
    async with rig.running():
        await eventually(lambda: len(telegram.called("getUpdates")) > 1)
        await as_a_rival(telegram, "getUpdates")
        await trouble(rig, "another program is polling")
        telegram.say("hello")
        await rig.heard("hello")
        await rig.connected()


async def test_polling_takes_over_from_an_old_webhook_but_leaves_a_new_one_alone(rig, platform, telegram):
    platform.settings = "poll_seconds = 1"
    await as_a_rival(telegram, "setWebhook", url=f"{telegram.url}/elsewhere")
    telegram.say("waiting")
    async with rig.running():
        await rig.heard("waiting")
        await as_a_rival(telegram, "setWebhook", url=f"{telegram.url}/elsewhere")
        await trouble(rig, "another program set a webhook")
        await eventually(lambda: len(telegram.called("getMe")) > 2)
    assert telegram.webhook


async def test_the_webhook_takes_only_telegrams_posts(rig, platform, telegram):
    url = hooked(platform)
    async with rig.running(), httpx2.AsyncClient(trust_env=False) as client:
        header, secret = "X-Telegram-Bot-Api-Secret-Token", telegram.webhook.secret
        answers = [
            await client.post(url, json={"update_id": 1}),
            await client.post(url, json={"update_id": 1}, headers={header: b"\xff"}),
            await client.get(url, headers={header: secret}),
            await client.post(url, content="{", headers={header: secret}),
            await client.post(url, json={"update_id": 1, "message": 5}, headers={header: secret}),
            await client.post(url, content=bytes(4 * 2**20 + 1), headers={header: secret}),
        ]
    assert [each.status_code for each in answers] == [403, 403, 405, 400, 200, 413]
    assert not rig.events


async def test_a_webhook_that_telegram_cannot_reach_is_named(rig, platform, telegram):
    hooked(platform, reachable=False)
    async with rig.running():
        telegram.say("hello")
        await trouble(rig, "404. Check that `webhook_url` leads to `listen`")


async def test_a_webhook_that_telegram_refuses_is_named(rig, platform):
    platform.settings = f'listen = {free_port()}\nwebhook_url = "https://bot.invalid/telegram"'
    async with rig.running(connected=False):
        await trouble(rig, "Check `webhook_url`")


async def test_a_removed_webhook_is_set_again_and_another_programs_is_left_alone(rig, platform, telegram):
    hooked(platform)
    async with rig.running():
        await as_a_rival(telegram, "deleteWebhook")
        telegram.say("hello")
        await rig.heard("hello")
        await as_a_rival(telegram, "setWebhook", url=(theirs := f"{telegram.url}/elsewhere"))
        await trouble(rig, "another program set a webhook")
        await eventually(lambda: len(telegram.called("getMe")) > 2)
    assert telegram.webhook.url == theirs
