"""`/usage`: what was spent today, in words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from hubbub.kernel import Agent
from hubbub.plugins.models.spending import phrases
from hubbub.plugins.models.spending.bill import Parties
from hubbub.plugins.models.spending.days import Calendar
from hubbub.plugins.models.spending.ledger import Ledger, Page
from hubbub.plugins.models.spending.meter import Meter
from hubbub.plugins.models.spending.records import AGENT, Account, Amount
from hubbub.plugins.models.spending.settings import UNLIMITED, Config
from hubbub.schemas import CommandCall, Language, Phrase


def figures(spent: Amount, cap: Amount, currency: str, language: Language) -> str:
    def money(value: float) -> str:
        digits = f"{value:,.2f}" if value >= 1 or not value else f"{value:.{6 if value < 0.001 else 4}f}"
        return f"{digits} {currency}".strip()

    left = cap - spent
    parts = [(phrases.TOKENS.format(used=f"{spent.tokens:,.0f}"), left.tokens, f"{max(left.tokens, 0):,.0f}")]
    if spent.money or cap.money < math.inf:
        parts.append((phrases.MONEY.format(used=money(spent.money)), left.money, money(max(left.money, 0))))
    return phrases.AND.to(language).join(
        (used if rest == math.inf else phrases.LEFT.format(used=used.to(language), left=shown)).to(language)
        for used, rest, shown in parts
    )


@dataclass(frozen=True)
class Report:
    config: Config
    agent: Agent
    agents: Sequence[Agent]
    ledger: Ledger
    meter: Meter
    calendar: Calendar

    async def answer(self, call: CommandCall) -> str:
        message, language, day = call.message, call.language, self.calendar.today()
        caps = Parties.of([message], self.agent).caps(self.config)
        shown: dict[Account, Phrase] = {("sender", message.user): phrases.YOU}
        if owner := "owner" in call.roles:
            shown |= {("chat", message.chat.scope.id): phrases.THIS_CHAT, AGENT: phrases.EVERYONE}

        async def line(page: Page, account: Account) -> Phrase:
            text = figures(await page.spent(day, account), caps.get(account, UNLIMITED), self.config.currency, language)
            return phrases.LINE.format(who=shown[account].to(language), figures=text)

        async def read(page: Page) -> list[Phrase]:
            return [await line(page, account) for account in shown]

        lines = await self.ledger.transact(read)
        if caps.keys() - shown.keys():
            lines.append(phrases.SHARED)
        if owner and self.meter.unpriced:
            lines.append(phrases.UNPRICED.format(models=", ".join(self.meter.unpriced)))
        if caps:
            lines.append(phrases.reset(self.calendar))
        if sum(message.chat.adapter in agent.plugins for agent in self.agents) > 1:
            lines.insert(0, Phrase(f"{self.agent.names[0]}:"))
        return "\n".join(phrase.to(language) for phrase in lines)
