"""Reads {"expenses": [{"payer", "amount", "among"}], "decimals"} as JSON, and prints who pays whom."""

import json
import sys
from collections import Counter
from decimal import ROUND_HALF_UP, Decimal
from typing import Any


def settle(expenses: list[dict[str, Any]], decimals: int = 2) -> list[str]:
    unit = Decimal(1).scaleb(-decimals)
    balances: Counter[str] = Counter()
    total = 0
    for expense in expenses:
        if not isinstance(among := expense["among"], list) or not among:
            raise ValueError("`among` should list at least one person")
        units = int((Decimal(str(expense["amount"])) / unit).to_integral_value(ROUND_HALF_UP))
        share, odd = divmod(units, len(among))
        total += units
        balances[expense["payer"]] += units
        for place, person in enumerate(among):
            balances[person] -= share + (place < odd)
    lines = [f"Total: {total * unit}", *(f"{person}: {units * unit:+}" for person, units in balances.items())]
    while any(balances.values()):
        (creditor, due), *_, (debtor, owed) = balances.most_common()
        paid = min(due, -owed)
        balances.update({creditor: -paid, debtor: paid})
        lines.append(f"{debtor} pays {creditor} {paid * unit}")
    return lines


if __name__ == "__main__":
    try:
        print("\n".join(settle(**json.load(sys.stdin))))
    except (KeyError, TypeError, ValueError, ArithmeticError) as error:
        sys.exit(f"Each expense needs a payer, an amount as a number, and a list `among`: {error!r}")
