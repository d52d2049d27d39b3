# The group of each language. Small talk is a remark about a topic, or an aside. It holds no figure, day or plan.
en:
  bot: Juniper
  title: Larkfield Allotments
  timezone: Europe/London
  regulars: [Dev, Olga, Kwame, Bea, Lars]
  remarks:
    - "spent ages on {} and got nowhere"
    - "my sister keeps going on about {}"
    - "honestly {} was better last year"
    - "just saw a funny video about {}"
    - "never thought I'd care so much about {}"
    - "had a dream about {}, of all things"
    - "the neighbours have strong views on {}"
    - "giving up on {} for a while"
    - "there was a long article about {}"
    - "still cheerful about {}"
    - "{} again, what a life"
    - "dad phoned just to discuss {}"
  topics: [the crossword, sourdough, that detective show, the roadworks, knitting, the football, my old laptop, jogging,
    the laundry, birdwatching, the jigsaw, pancakes, guitar practice, the weather, the dishwasher, chess, podcasts,
    wallpaper, the squirrels, yoga]
  asides: [ha, so true, oh dear, fair enough, that made me laugh, good grief, no way, classic, agreed, poor thing,
    kettle's on, lovely, ugh, well well]
zh:
  bot: 阿橙
  title: 青禾羽毛球俱乐部
  timezone: Asia/Shanghai
  regulars: [大刘, 圆圆, 老何, 苗苗, 阿坤]
  remarks:
    - "最近迷上了{}"
    - "我妈又在念叨{}"
    - "刚刷到个讲{}的视频，笑死"
    - "{}真是越来越没意思了"
    - "同事整天聊{}"
    - "没想到{}这么费时间"
    - "做梦都梦到{}了"
    - "说起{}我就头疼"
    - "{}还是小时候的好"
    - "看了篇关于{}的长文"
    - "邻居对{}特别有研究"
    - "暂时不想再碰{}了"
  topics: [钓鱼, 养多肉, 那部古装剧, 装修, 烤面包, 减肥, 拼图, 象棋, 奶茶, 学吉他, 堵车, 洗衣服, 摄影, 跑步, 广场舞, 泡茶,
    脱口秀, 养猫, 练字, 旧电脑]
  asides: [哈哈哈, 确实, 太真实了, 好家伙, 同感, 笑不活了, 唉, 厉害了, 有道理, 绝了, 摸鱼中, 困了, 可不是嘛, 离谱]
