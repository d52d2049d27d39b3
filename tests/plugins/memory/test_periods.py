from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from hubbub.plugins.memory.memory.history.periods import period_in

ZONE = ZoneInfo("Europe/Berlin")
NOW = datetime(2025, 4, 2, 15, 0, tzinfo=ZONE)  # a Wednesday, three days after the clocks went forward

CASES = """
today; 今天 | 04-02 | 04-03
Yesterday; 昨天; last Tuesday; on tuesday; 周二; 这周二; 1 April; April 1st; 2025/4/1; 4月1号; 四月一日 | 04-01 | 04-02
the day before yesterday; 前天; two days ago; 两天前; Mar 31, 2025 | 03-31 | 04-01
last Wednesday; 上周三; 上个星期三; 7天前 | 03-26 | 03-27
上周二 | 03-25 | 03-26
last Sunday; 大前天; 上周日 | 03-30 | 03-31
last night; 昨晚; 昨天晚上 | 04-01 17:00 | 04-02 06:00
this morning; 今天上午 | 04-02 | 04-02 12:00
last week; 上周; a week ago; 上个礼拜 | 03-24 | 03-31
this week; 本周 | 03-31 | 04-07
last weekend; 上周末 | 03-29 | 03-31
last month; 上个月; in March; March 2025; 2025-03; 2025年3月; 今年三月份 | 03-01 | 04-01
in December; 十二月; 去年12月 | 2024-12-01 | 01-01
last year; 去年; in 2024; 2024年 | 2024-01-01 | 01-01
the last 3 days; past three days; 最近三天 | 03-30 15:00 | 04-02 15:00:01
a few days ago; 几天前 | 03-28 | 04-01
since yesterday; 昨天以来 | 04-01 | 04-02 15:00:01
7 May 2023; May 7, 2023; 2023年5月7日; 2023-05-07 | 2023-05-07 | 2023-05-08
"""


def moment(written):
    written = written.strip()
    return datetime.fromisoformat(written if written[4] == "-" else f"2025-{written}").replace(tzinfo=ZONE)


ROWS = [line.split("|") for line in CASES.strip().splitlines()]


@pytest.mark.parametrize(
    ("said", "since", "until"), [(said.strip(), *span) for all_said, *span in ROWS for said in all_said.split(";")]
)
def test_an_expression_gives_its_period(said, since, until):
    period, rest = period_in(f"launch {said}" if said.isascii() else f"发布{said}吗", NOW)
    assert [datetime.fromtimestamp(time, ZONE) for time in period[:2]] == [moment(since), moment(until)]
    assert "launch" in rest or "发布" in rest
    assert said not in rest


@pytest.mark.parametrize(
    "said",
    ["may I ask", "error 2024", "31 February", "version 1.2.3", "the last day of school", "目前天气", "13月", ""],
)
def test_other_text_gives_none(said):
    assert period_in(said, NOW) == (None, said)
