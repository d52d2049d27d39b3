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
last year; 去年; 去年今天; in 2024; 2024年 | 2024-01-01 | 01-01
the last 3 days; past three days; 最近三天 | 03-30 15:00 | 04-02 15:00:01
a few days ago; 几天前 | 03-28 | 04-01
since yesterday; 昨天以来 | 04-01 | 04-02 15:00:01
7 May 2023; May 7, 2023; 2023年5月7日; 2023-05-07 | 2023-05-07 | 2023-05-08
2023 年 5 月 7 日; ２０２３年５月７日; 7  may 2023; 前年5月7号 | 2023-05-07 | 2023-05-08
7 May last year; 7 may; 去年5月7日 | 2024-05-07 | 2024-05-08
last April; in April last year; April of last year | 2024-04-01 | 2024-05-01
Tuesday last week; Tuesday of last week | 03-25 | 03-26
this past Sunday | 03-30 | 03-31
this Friday; 这周五 | 04-04 | 04-05
the week before last; 上上周 | 03-17 | 03-24
上上周末 | 03-22 | 03-24
twenty-two days ago; twenty two days ago; 二十二天前 | 03-11 | 03-12
thirty minutes ago; 30分钟前 | 04-02 14:10 | 04-02 14:45
十几天前 | 03-14 | 03-23
两三天前; a couple days ago | 03-30 | 04-01
三个月前; 3 months ago | 01-01 | 02-01
before March; 3月之前 | 1970-01-01 01:00:01 | 03-01
since the day before yesterday; since Monday | 03-31 | 04-02 15:00:01
after yesterday's outage | 04-01 | 04-02 15:00:01
yesterday and today; 昨天和今天; 昨天到今天 | 04-01 | 04-03
from 1 March to 5 March; between March 1 and March 5; 3月1日到3月5日 | 03-01 | 03-06
1 March 2023 to 5 March; 1 March to 5 March 2023; 2023年3月1日到3月5日 | 2023-03-01 | 2023-03-06
March 30 to April 5 | 03-30 | 04-06
上周一到周三 | 03-24 | 03-27
half an hour ago; 半小时前 | 04-02 13:25 | 04-02 15:00
上周一直; 上周一起; 上周天气; 上周日程; 上周三个人 | 03-24 | 03-31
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


OTHER_TEXT = """
may I ask; error 2024; 31 February; version 1.2.3; option 3 may work; in Jan's message; 1.5 days ago
the last day of school; the last day; a last minute change; at the last minute; the last week of term
the last night of the trip; the last Friday of the month; next Tuesday; every Monday; this coming Friday
目前天气; 13月; 如今天气; 如今年轻人; 过去年轻; 从前天天; 提前三天; 将近三年; 一百二十天前; 比赛前三天
下周二; 下个星期三; 每周二; 下周末; 一周三次; 两周一次; 线上周会; 早上周报; 版本周期; 基本月薪
"""


@pytest.mark.parametrize("said", ["", *OTHER_TEXT.strip().replace("\n", "; ").split("; ")])
def test_other_text_gives_none(said):
    assert period_in(said, NOW) == (None, said)


@pytest.mark.parametrize(
    ("kind", "said"),
    [
        ("relative", "yesterday; last Friday; last weekend; 上周五; 上周末; 前几天"),
        ("doubtful", "the Friday meeting; this weekend; 周五的会; 这周一; 周末"),
        ("date", "7 May; in 2024; 去年12月"),
    ],
)
def test_a_bare_weekday_may_be_no_past_time(kind, said):
    assert {period_in(one, NOW)[0].kind for one in said.split("; ")} == {kind}
